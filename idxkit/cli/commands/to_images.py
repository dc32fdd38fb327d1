"""to-images."""

import click

from idxkit.cli.converting import SOURCES_HELP, Conversion, conversion_options


@click.command("to-images", epilog=SOURCES_HELP)
@conversion_options
def to_images(conversion: Conversion) -> None:
    """Write a folder of PNG files, CLASS/ROW.png.

    \b
    Example:
      idxkit to-images test --max 100 -o pictures
    """
    conversion.save(conversion.load(), "images")
