"""A pass over some parts of a table as one graph, which Dask can repair if it loses a worker."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import add
from typing import Any, TypeVar

from pairlearn._data.tables.rows import Result
from pairlearn._utils.errors import InputError
from pairlearn._utils.threads import blocks, using

_T = TypeVar("_T")
_FAN_IN = 16


class Sealed:
    """A function that Dask sends to each worker once, and does not look into."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @classmethod
    def delayed(cls, function: Callable[..., Any]) -> Any:
        import dask

        return dask.delayed(cls(function), traverse=False)

    def call(self, *given: Any) -> Any:
        with using(1):  # The worker has its own threads.
            return self._function(*given)


def add_up(work: Callable[..., _T], *arguments: Iterable[Any]) -> _T:
    """Map the work over the arguments on the workers, and add the results up there, in order."""
    import dask

    sealed = Sealed.delayed(work)
    parts = [dask.delayed(_visit)(sealed, *given) for given in zip(*arguments, strict=True)]
    while len(parts) > 1:
        parts = [dask.delayed(_add)(*parts[group]) for group in blocks(len(parts), _FAN_IN)]
    return parts[0].compute().reported()


def in_order(work: Callable[[int], _T], numbers: range) -> Iterator[Result[_T]]:
    """Yield the workers' results one by one, and keep only a few waiting."""
    from distributed import default_client

    client = default_client()
    sealed, running = client.compute(Sealed.delayed(work)), deque[Any]()
    ahead = 2 * sum(client.nthreads().values())
    for number in numbers:
        running.append(client.submit(_visit, sealed, number, pure=False))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Make the scheduler at this address the one that Dask computes on."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs pairlearn's extra 'dask'. In its folder, run: pip install '.[dask]'"
        ) from error
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise InputError(
            f"There is no Dask scheduler at {address} ({error}). Check the address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no worker. Start one.") from None
        yield


def _visit(sealed: Sealed, *given: Any) -> Result[Any]:
    return Result.of(sealed.call, *given)


def _add(*results: Result[_T]) -> Result[_T]:
    return reduce(add, results)
