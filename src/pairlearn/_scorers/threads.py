"""Holding BLAS to one thread while a solver runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy and SciPy each have a pool of threads, which spin while they wait.

    A solver turns from one to the other at every step, and so is several times slower with them.
    """
    with threadpool_limits(1, user_api="blas"):
        yield
