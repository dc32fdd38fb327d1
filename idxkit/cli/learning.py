"""What svm-fit and train have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from idxkit.cli.printing import remark, remark_on

if TYPE_CHECKING:
    from idxkit.models.experiment import Experiment


def announced_plan(train_source: str | None, test_source: str | None, shown: bool = True, **how: Any) -> "Experiment":
    from idxkit.models.experiment import plan

    experiment = plan(train_source, test_source, **how)
    for verb, data in (("Training", experiment.train), ("Testing", experiment.test)) if shown else ():
        remark(f"{verb} on {data.name}: {len(data):,} rows")
        remark_on(data)
    experiment.train.images  # noqa: B018 (read now, since the clock starts with the data in memory)
    return experiment


def shared_facts(experiment: "Experiment", path: Path) -> dict[str, Any]:
    return {
        "rows": len(experiment.train),
        "model": str(path),
        "train": experiment.train.name,
        "test": experiment.test.name,
    }
