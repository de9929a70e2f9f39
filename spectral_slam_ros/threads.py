"""Keeps the linear algebra to one thread. The programs call this before they import NumPy."""

import os


def use_one_thread() -> None:
    """The matrices are small, and idle BLAS threads spin on cores that a robot needs."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
