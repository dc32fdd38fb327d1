"""to-npy."""

import click

from idxkit.cli.converting import SOURCES_HELP, Conversion, conversion_options


@click.command("to-npy", epilog=SOURCES_HELP)
@conversion_options
def to_npy(conversion: Conversion) -> None:
    """Write a NumPy array. The labels of NAME.npy go in NAME-labels.npy. `-o -` is standard output.

    \b
    Example:
      idxkit to-npy test -o test.npy
    """
    conversion.save(conversion.load(), "npy")
