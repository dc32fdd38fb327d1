"""Sources for the commands that take any array, and not only images."""

from collections.abc import Sequence

from idxkit.base.streams import PathLike
from idxkit.dataset import Dataset
from idxkit.dataset.plain import Rowless, array_text, as_dataset, is_stack
from idxkit.errors import DataError, IdleOption, UsageError
from idxkit.formats.interpret.reading import Reading
from idxkit.selection import concatenate
from idxkit.sources.loading import Loader, is_pipe


def read_array(source: PathLike, loader: Loader) -> tuple[Dataset, Reading]:
    """A dataset, or any other array in the form that `idxkit.dataset.plain` describes; and how it was read."""
    found = loader.read(source)
    if isinstance(found.data, Dataset):
        return found.data, found
    if is_pipe(source):
        return as_dataset(found.data, "standard input"), found
    return as_dataset(found.data, str(source), loader.files(source)[:1]), found


def load_array(source: PathLike, loader: Loader) -> Dataset:
    return read_array(source, loader)[0]


def read_each(sources: Sequence[PathLike], loader: Loader) -> list[tuple[Dataset, Reading]]:
    """`read_array` for several sources that share the loader's options, each of which must act on one."""
    if loader.options.labels and len(sources) > 1:
        raise UsageError("`labels=` goes with one source.")
    if list(sources).count("-") > 1:
        raise UsageError("standard input (-) can be only one of the sources.")
    parts = []
    idle_for = 0
    for source in sources:
        try:
            parts.append(read_array(source, loader.sharing() if len(sources) > 1 and is_pipe(source) else loader))
        except IdleOption:
            idle_for += 1
            if idle_for == len(sources):
                raise
            parts.append(read_array(source, loader.sharing()))
        loader = loader.knowing(parts[-1][0].class_names)
    return parts


def load_each(sources: Sequence[PathLike], loader: Loader) -> list[Dataset]:
    return [data for data, _ in read_each(sources, loader)]


def refuse_read_options(loader: Loader, reason: str) -> None:
    """For where no dataset is read; `reason` says why not."""
    for name, value in loader.options._asdict().items():
        if value != type(loader.options)._field_defaults[name]:
            raise UsageError(f"`{name}=` says how to read a dataset, but {reason}. Leave it out.")


def require_rows(data: Dataset, purpose: str) -> None:
    """`purpose` is what would be done with them, such as "join"."""
    if isinstance(data, Rowless):
        raise DataError(f"{data.name}: holds {array_text(data)}, so it has no rows to {purpose}. Take it whole.")


def joined(parts: Sequence[Dataset]) -> Dataset:
    """`concatenate`, for vectors too."""
    first, *others = parts
    if not others:
        return first
    for part in parts:
        require_rows(part, "join")
        if is_stack(part) != is_stack(first):
            raise DataError(
                f"{part.name}: holds {array_text(part)}, but {first.name} holds {array_text(first)}. "
                "Convert them separately."
            )
    whole = concatenate(parts)
    if whole.rows.dtype.kind == "f" and first.rows.dtype.kind != "f":
        raise DataError(f"{whole.name}: no type holds both uint64 and signed integers. Convert them separately.")
    return whole
