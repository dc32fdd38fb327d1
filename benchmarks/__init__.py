import os

# Where these are set, numpy's matrix multiply is several times slower. They must go before numpy loads.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
    os.environ.pop(name, None)
