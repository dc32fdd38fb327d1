from .estimator import SVC as SVC
from .model import SvmModel as SvmModel
from .training import fit as fit
from .tuning import search as search
