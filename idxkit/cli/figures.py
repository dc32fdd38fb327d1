"""The --plots folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from idxkit import plots
from idxkit.cli.overwriting import Overwriting
from idxkit.cli.receipts import Job
from idxkit.dataset import Dataset
from idxkit.metrics import Evaluation


class Figures:
    """Checked when it is made, which is before the work. idxkit names the files, so they count as default paths."""

    def __init__(self, folder: str, force: bool, inputs: Sequence[Path]) -> None:
        self.folder, self.rules = Path(folder), Overwriting(force, inputs, Job.running(made_from=inputs))
        self.rules.check_early(*(self.folder / name for name in plots.RESULT_FILES))

    def write(self, data: Dataset, scored: Evaluation, history: Sequence[Mapping[str, float]]) -> None:
        with self.rules.applied():
            plots.write_results(self.folder, data, scored, history)
