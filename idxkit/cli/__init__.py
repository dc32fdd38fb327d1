"""The command line: options, default paths, what may be replaced, and printing."""

import atexit
import gc
import io
import os
import sys
from typing import Any

import click

from idxkit import __version__
from idxkit.cli import options
from idxkit.cli.commands import (
    demo,
    diff,
    download,
    evaluate,
    export,
    info,
    predict,
    show,
    svm_fit,
    to_csv,
    to_idx,
    to_images,
    to_npy,
    to_npz,
    to_parquet,
    train,
    verify,
)
from idxkit.cli.printing import remark
from idxkit.cli.repeats import refuse_repeats
from idxkit.errors import IdxkitError, UsageError

COMMANDS = [
    demo.demo,
    download.download,
    to_csv.to_csv,
    to_npy.to_npy,
    to_npz.to_npz,
    to_idx.to_idx,
    to_images.to_images,
    to_parquet.to_parquet,
    info.info,
    verify.verify,
    show.show,
    diff.diff,
    svm_fit.svm_fit,
    train.train,
    evaluate.evaluate,
    predict.predict,
    export.export,
]


def _message_and_status(error: BaseException) -> tuple[str, int]:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted; no output was left half written.", 130
    if isinstance(error, MemoryError):
        return "out of memory. Use fewer rows (--max), or free some memory.", 1
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}.", 1
    return str(error), 2 if isinstance(error, UsageError) else 1


class _Group(click.Group):
    """Turns every expected failure into one message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            refuse_repeats(self, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 (None if it was closed, as by >&-)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (IdxkitError, KeyboardInterrupt, MemoryError, OSError) as error:
            message, status = _message_and_status(error)
            remark(*f"Error: {message}".split("\n"), *getattr(error, "__notes__", ()))
            ctx.exit(status)


@click.group(
    cls=_Group, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="idxkit")
@options.shared
def main(dataset: str, data_dir: str | None, as_json: bool) -> None:
    """Read, convert and learn from MNIST-family datasets, and read the digit in your own picture.

    \b
    Example:
      idxkit download && idxkit to-csv train --max 60000 && idxkit svm-fit && idxkit predict data/test.bmp
    """


def run() -> None:
    """The command as a process of its own."""
    atexit.register(gc.freeze)  # Python's last search for garbage is a tenth of a small command's time
    main()
