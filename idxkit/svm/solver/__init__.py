"""The optimiser: from rows, their classes and their costs to a `Machine`."""

from idxkit.svm.solver.all_pairs import Report
from idxkit.svm.solver.fitting import fit_machines

__all__ = ["Report", "fit_machines"]
