"""Choosing C and gamma by cross-validation on the training rows."""

from contextlib import ExitStack
from typing import NamedTuple

import joblib
import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from idxkit.base.extras import require
from idxkit.dataset import Dataset
from idxkit.errors import DataError, IdxkitError
from idxkit.selection import held_out
from idxkit.svm.defaults import SEARCH_ROWS
from idxkit.svm.estimator import SVC
from idxkit.svm.model import machine_input
from idxkit.svm.training import input_gamma, prepared

C_VALUES = (1.0, 3.0, 10.0, 30.0)
GAMMA_FACTORS = (0.5, 1, 2, 4)
FOLDS = 3
CONNECT_SECONDS = 10


class Trial(NamedTuple):
    C: float
    gamma: float
    accuracy: float
    spread: float  # the standard deviation between folds


def _use_cluster(stack: ExitStack, address: str) -> None:
    require("distributed", "dask")
    from distributed import Client

    try:
        client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS))
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise IdxkitError(
            f"{address}: no Dask scheduler with a worker answers there. Check the address, or start one."
        ) from error
    stack.enter_context(joblib.parallel_config(backend="dask", n_jobs=-1))


def search(
    data: Dataset,
    preset: str = "baseline",
    *,
    C: float | None = None,
    gamma: float | None = None,
    rows: int = SEARCH_ROWS,
    scheduler: str | None = None,
) -> list[Trial]:
    """Every pair of values with its accuracy, best first, on at most `rows` rows. A given C or gamma stays fixed."""
    images, targets, _, settings = prepared(data, preset)
    if len(images) > rows:
        sample = held_out(targets, rows / len(images))
        images, targets = images[sample], targets[sample]
    usable = np.bincount(targets)[targets] >= FOLDS
    if len(np.unique(targets[usable])) < 2:
        raise DataError(
            f"{data.name}: a search needs {FOLDS} rows in each of two classes. Add rows, or fit without one."
        )
    x, step = machine_input(images[usable], settings.features)
    if gamma:
        gammas = [gamma]
    else:
        scale = input_gamma(x, step)
        gammas = [factor * scale for factor in GAMMA_FACTORS]
    grid = {"C": [C] if C else C_VALUES, "gamma": [value * step**2 for value in gammas]}
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    with ExitStack() as stack:  # without a cluster, fits run in turn: each uses every core
        if scheduler:
            _use_cluster(stack, scheduler)
        results = (
            GridSearchCV(SVC(), grid, cv=folds, refit=False, error_score="raise").fit(x, targets[usable]).cv_results_
        )
    columns = zip(results["params"], results["mean_test_score"], results["std_test_score"], strict=True)
    trials = [
        Trial(tried["C"], tried["gamma"] / step**2, float(mean), float(spread)) for tried, mean, spread in columns
    ]
    return sorted(trials, key=lambda trial: -trial.accuracy)
