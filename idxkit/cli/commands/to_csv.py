"""to-csv."""

import click

from idxkit.cli.converting import SOURCES_HELP, Conversion, conversion_options


@click.command("to-csv", epilog=SOURCES_HELP)
@click.option("--header", is_flag=True, help="Start with Kaggle's line: label,pixel0,...")
@click.option("--divide-by", type=click.IntRange(1), metavar="N", help="Write pixels divided by N, such as 255.")
@conversion_options
def to_csv(conversion: Conversion, header: bool, divide_by: int | None) -> None:
    """Write CSV: the label, then the pixels. `-o -` is standard output; .csv.gz is compressed.

    \b
    Example:
      idxkit to-csv train --max 60000
    """
    from idxkit.formats import WriteOptions

    conversion.save(conversion.load(), "csv", WriteOptions(header=header, divide_by=divide_by))
