"""to-parquet."""

import click

from idxkit.cli.converting import SOURCES_HELP, Conversion, conversion_options


@click.command("to-parquet", epilog=SOURCES_HELP)
@conversion_options
def to_parquet(conversion: Conversion) -> None:
    """Write Parquet in Hugging Face's image and label layout.

    \b
    Example:
      idxkit to-parquet test -o test.parquet
    """
    conversion.save(conversion.load(), "parquet")
