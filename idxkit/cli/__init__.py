"""The command line: options, progress and printing. Commands import the library only when they run."""

import io
import os
import sys
from typing import Any

import click

from idxkit import __version__
from idxkit.cli import convert, demo, fetch, look, svm_fit, train, use
from idxkit.cli.options import shared
from idxkit.cli.printing import printable
from idxkit.errors import IdxkitError, UsageError


class _Group(click.Group):
    """Turns every expected failure into one message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except IdxkitError as error:
            message, status = str(error), 2 if isinstance(error, UsageError) else 1
        except KeyboardInterrupt:
            message, status = "interrupted; no output was left half written.", 130
        except MemoryError:
            message, status = "out of memory. Use fewer rows (--max), or free some memory.", 1
        except OSError as error:
            closed_pipe = isinstance(error, BrokenPipeError)
            if closed_pipe or not error.filename:  # or Python's last flush would fail in the same way
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if closed_pipe:
                ctx.exit(0)
            message, status = f"{error.filename or 'standard output'}: {error.strerror or error}.", 1
        click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)
        ctx.exit(status)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="idxkit")
@shared
def main(**_: Any) -> None:
    """Read, convert and learn from MNIST-family datasets, and read the digit in your own picture.

    \b
    Example:
      idxkit download && idxkit to-csv train --max 60000 && idxkit svm-fit && idxkit predict data/test.bmp
    """


for _command in (
    demo.demo,
    fetch.download,
    *convert.COMMANDS,
    look.info,
    look.verify,
    look.show,
    svm_fit.svm_fit,
    train.train,
    use.evaluate,
    use.predict,
    use.export,
):
    main.add_command(_command)
