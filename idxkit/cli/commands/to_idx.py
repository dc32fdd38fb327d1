"""to-idx."""

import click

from idxkit.cli.converting import SOURCES_HELP, Conversion, conversion_options


@click.command("to-idx", epilog=SOURCES_HELP)
@click.option("--gzip", "compress", is_flag=True, help="Write .gz files.")
@conversion_options
def to_idx(conversion: Conversion, compress: bool) -> None:
    """Write an IDX pair. `-o DIR/NAME` gives NAME-images-idx3-ubyte and NAME-labels-idx1-ubyte.

    Any other array, such as a vector, is one file. `-o -` is standard output.

    \b
    Example:
      idxkit to-idx drawings/ --prepare -o out/drawings
    """
    from idxkit.formats import WriteOptions

    conversion.save(conversion.load(), "idx", WriteOptions(compress=compress))
