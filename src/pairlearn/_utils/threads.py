"""One budget of threads, which folds and blocks of rows share out.

Work is cut in the same places whatever the budget, and BLAS keeps to one thread inside each part.
So cores are not oversubscribed, and results don't depend on the number of threads.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from numbers import Integral
from threading import Lock
from typing import Any, TypeVar

from pairlearn._utils.errors import InputError

_T = TypeVar("_T")
_U = TypeVar("_U")

BUDGET: ContextVar[int] = ContextVar("threads", default=1)
"""A pool's own threads see the default, so pools never nest."""


def count_threads(n_jobs: object) -> int:
    """Return the number of threads that `n_jobs` asks for: one for None, and one a core for -1."""
    from joblib import effective_n_jobs, parallel_config

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs is {n_jobs!r}. Give a number of threads, or -1 for all.")
    with parallel_config("threading"):  # joblib would count processes, which a worker can't start.
        return int(effective_n_jobs(n_jobs or 1))


@contextmanager
def using(n_threads: int) -> Iterator[None]:
    """Set the budget for the work inside the block."""
    with in_this_thread(BUDGET, n_threads), one_blas_thread():
        yield


def side_by_side(function: Callable[..., _T], *arguments: Iterable[Any]) -> Iterator[_T]:
    """Like `map`, in threads that are never more than one call each ahead of the reader.

    `joblib.Parallel` would run ahead without limit, and so hold a whole file's blocks in memory. It
    also polls for its results, which adds 10 ms to each step of a solver.
    """
    calls, n_threads = zip(*arguments, strict=False), BUDGET.get()
    first_two = list(islice(calls, 2))
    if min(n_threads, len(first_two)) < 2:
        yield from (function(*call) for call in chain(first_two, calls))
        return
    running: deque[Future[_T]] = deque()
    pool = ThreadPoolExecutor(n_threads)
    try:
        for call in chain(first_two, calls):
            running.append(pool.submit(function, *call))
            if len(running) > n_threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_in_threads(function: Callable[..., _T], *arguments: Iterable[Any]) -> list[_T]:
    """Like `map`, into a list. No thread waits for an earlier call to end."""
    calls = list(zip(*arguments, strict=False))
    if (n_threads := min(BUDGET.get(), len(calls))) < 2:
        return [function(*call) for call in calls]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(lambda call: function(*call), calls))


def together(main: Callable[[], _T], aside: Callable[[], _U]) -> tuple[_T, _U]:
    """Do two things at once that each keep to one thread. Only `main` may warn."""
    if BUDGET.get() < 2:
        return main(), aside()
    with ThreadPoolExecutor(1) as pool:
        later = pool.submit(aside)
        return main(), later.result()


def blocks(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


@contextmanager
def in_this_thread(variable: ContextVar[Any], value: _T) -> Iterator[_T]:
    """Give a context variable a value until the block ends."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


class _BlasLimit:
    """The limit is the whole process's, so the last of its holders lifts it."""

    lock, n_holders, stack = Lock(), 0, ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread.

    NumPy and SciPy each have a pool of threads, which spin while they wait. A solver turns from one
    to the other at every step, and so is several times slower with them.
    """
    with _BlasLimit.lock:
        if not _BlasLimit.n_holders:
            _BlasLimit.stack.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _BlasLimit.n_holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.n_holders -= 1
            if not _BlasLimit.n_holders:
                _BlasLimit.stack.close()


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 (only a loaded library can be limited)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
