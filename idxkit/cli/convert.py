"""to-csv, to-npz, to-idx, to-images and to-parquet: one command, with each format's own options."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from idxkit.cli import options
from idxkit.cli.printing import remark_on, result


def _convert(
    format: str,
    sources: tuple[str, ...],
    output: str | None,
    force: bool,
    split: float | None,
    split_output: str | None,
    dataset: str,
    data_dir: str | None,
    as_json: bool,
    **others: Any,
) -> None:
    from idxkit import destinations, formats, selection
    from idxkit.outputs import Output
    from idxkit.sources import catalog
    from idxkit.sources.loading import load, split_name

    entry = catalog.entry(dataset)
    choice = {key: others.pop(key) for key in ("classes", "shuffle", "seed", "skip", "limit")}
    choice["classes"] = [name.strip() for text in choice["classes"] for name in text.split(",")]
    writing: dict[str, Any] = {key: others.pop(key) for key in ("header", "divide_by", "compress") if key in others}
    test_source = others.pop("test", None) or ("t10k" if others.pop("keras", False) else None)
    others.pop("keras", None)
    if (split is None) != (split_output is None):
        raise click.UsageError("--split and --split-output go together.")
    if output == "-" and (format != "csv" or split or as_json):
        raise click.UsageError("only to-csv writes to standard output, and not with --split or --json.")
    if others["labels"] and len(sources) > 1:
        raise click.UsageError("--labels goes with one source.")

    data = selection.select(
        selection.concatenate([load(source, dataset, data_dir, **others) for source in sources]), **choice
    )
    remark_on(data)
    if output == "-":
        from idxkit.formats.csv import stream

        return stream(data, sys.stdout.buffer, **writing)
    if test_source:
        writing["test"] = load(
            test_source, dataset, data_dir, **others | {"labels": None, "class_names": data.class_names}
        )
        data.files += writing["test"].files
    changed = any(
        [
            split,
            choice["classes"],
            choice["shuffle"],
            choice["skip"],
            others["labels"],
            others["label_column"] and split_name(sources[0], entry),
        ]
    )
    targets = [destinations.destination(format, sources, data, entry, data_dir, output, force, changed)]
    parts = [data]
    if split and split_output:
        parts = list(selection.split(data, split, choice["seed"]))
        targets.append(Output(split_output, force, inputs=data.files))
    paths = formats.save_all(list(zip(parts, targets, strict=True)), format, **writing)
    written = [{"path": str(path), "rows": len(part)} for path, part in zip(paths, parts, strict=True)]
    facts = written[0] | ({"split": written[1]} if split else {})
    result(as_json, facts, *(f"Wrote {part['rows']:,} rows to {part['path']}" for part in written))


def _command(format: str, summary: str, example: str, *own: Callable[[Any], Any]) -> click.Command:
    command: Any = partial(_convert, format)
    decorators = [
        click.argument("sources", metavar="SOURCE...", nargs=-1, required=True),
        options.output("[default: in the dataset's folder]"),
        *own,
        click.option("--max", "limit", type=options.COUNT, metavar="N", help="Write at most N rows."),
        click.option("--skip", type=options.COUNT, default=0, metavar="N", help="Leave out the first N rows."),
        click.option("--classes", multiple=True, metavar="A,B", help="Keep these classes, by number or name."),
        click.option("--shuffle", is_flag=True, help="Shuffle, before --skip and --max."),
        options.seed,
        click.option(
            "--split",
            type=options.Number(0, 1, min_open=True, max_open=True),
            metavar="SHARE",
            help="Send this share of each class to --split-output.",
        ),
        click.option("--split-output", type=click.Path(), help="The second output."),
        options.reading,
        options.shared,
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    sources = "A SOURCE is a split (train, test) or a path in any format; several are joined."
    made: click.Command = click.command(f"to-{format}", help=f"{summary}\n\n{sources}\n\n\b\nExample:\n  {example}")(
        command
    )
    return made


COMMANDS = [
    _command(
        "csv",
        "Write CSV: the label, then the pixels. `-o -` is standard output; .csv.gz is compressed.",
        "idxkit to-csv train --max 60000",
        click.option("--header", is_flag=True, help="Start with Kaggle's line: label,pixel0,..."),
        click.option(
            "--divide-by", type=click.IntRange(1), metavar="N", help="Write pixels divided by N, such as 255."
        ),
    ),
    _command(
        "npz",
        "Write a NumPy archive with the keys images and labels.",
        "idxkit to-npz train --keras -o mnist.npz",
        click.option("--compress/--no-compress", default=True, help="[default: compress]"),
        click.option(
            "--keras", is_flag=True, help="Add the test split, with Keras's keys: x_train, y_train, x_test, y_test."
        ),
        click.option("--test", metavar="SOURCE", help="As --keras, with this as the test split."),
    ),
    _command(
        "idx",
        "Write an IDX pair. `-o DIR/NAME` gives NAME-images-idx3-ubyte and NAME-labels-idx1-ubyte.",
        "idxkit to-idx drawings/ --prepare -o out/drawings",
        click.option("--gzip", "compress", is_flag=True, help="Write .gz files."),
    ),
    _command("images", "Write a folder of PNG files, CLASS/ROW.png.", "idxkit to-images test --max 100 -o pictures"),
    _command(
        "parquet", "Write Parquet in Hugging Face's image and label layout.", "idxkit to-parquet test -o test.parquet"
    ),
]
