"""to-npz."""

import click

from idxkit.cli.converting import SOURCES_HELP, Conversion, conversion_options
from idxkit.cli.printing import remark, remark_on


@click.command("to-npz", epilog=SOURCES_HELP)
@click.option("--compress/--no-compress", default=True, help="[default: compress]")
@click.option("--keras", is_flag=True, help="Add the test split, with Keras's keys: x_train, y_train, x_test, y_test.")
@click.option("--test", metavar="SOURCE", help="The test split for --keras, which this implies.")
@conversion_options
def to_npz(conversion: Conversion, compress: bool, keras: bool, test: str | None) -> None:
    """Write a NumPy archive with the keys images and labels. `-o -` is standard output.

    \b
    Example:
      idxkit to-npz train --keras -o mnist.npz
    """
    from idxkit.formats import WriteOptions
    from idxkit.selection import select

    data = conversion.load()
    test_data = None
    if keras or test:
        if not test:
            test_data = conversion.loader.test_split_of(conversion.sources[0], data)
        if test_data is None:
            test_data = conversion.loader.for_test(data).load(test or "t10k")
        test_data = select(test_data, classes=conversion.classes)
        remark(f"Adding {test_data.name} as the test split: {len(test_data):,} rows")
        remark_on(test_data)
    conversion.save(data, "npz", WriteOptions(compress=compress, test=test_data))
