"""Calls in a fresh interpreter, for a process in which Polars would hang.

A forked process inherits Polars' pool without its threads, so each query waits for ever, and the
pool can't be started anew. Such a process passes the work to an `Interpreter`. So may one whose
threads must not wait for that work.

The executors of loky and of the standard library can't do this job: a worker of
`multiprocessing.Pool` is a daemon, which they forbid to have children.
"""

import io
import multiprocessing
import os
import pickle
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from threading import Lock, Thread
from typing import Any, TypeVar, cast

import cloudpickle
import polars as pl

from pairlearn._utils.errors import InputError

_Function = TypeVar("_Function", bound=Callable[..., Any])
_FORK_SAFE: dict[tuple[str, str], Callable[..., Any]] = {}
"""The marked functions, by module and name, since `pickle` can't name a class method's own."""
_IMPORTED_IN = os.getpid()
_PATIENCE = 2.0
"""Seconds for a query that takes a thousandth of one. A false alarm costs only time."""
_NICENESS = 5
"""At the lowest priority, the work would never end on a busy machine."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_PROGRAM = (
    "import pickle, sys; sys.path[:], modules = pickle.load(sys.stdin.buffer); "
    f"from {__name__} import _serve; _serve(modules)"
)


def fork_safe(function: _Function) -> _Function:
    """Make a function run in a fresh interpreter wherever Polars would hang.

    Its arguments and its result must be able to be pickled, and it must not change the arguments.
    """
    key = function.__module__, function.__qualname__
    _FORK_SAFE[key] = function

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if polars_hangs():
            return _interpreter(os.getpid()).run(_call_marked, key, arguments, keywords)
        return function(*arguments, **keywords)

    return cast(_Function, call)


def polars_hangs() -> bool:
    """Return whether this is a worker that was forked after Polars had been used."""
    is_worker = os.getpid() != _IMPORTED_IN or multiprocessing.parent_process() is not None
    return is_worker and _query_stalls(os.getpid())


class Interpreter:
    """A child process that runs functions, one at a time, and never imports `__main__`.

    It ends with the process that started it, even in the middle of a call. It has a process group
    of its own, and so leaves Ctrl-C to that process. In a session of its own, Linux would pay no
    heed to its priority.
    """

    def __init__(self, *modules: str, yielding: bool = False) -> None:
        """Start it, and have it import the `modules`.

        One that is `yielding` has a low priority, and keeps to one core.
        """
        self._lock = Lock()
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
            env=os.environ | _ONE_THREAD if yielding else None,
        )
        if yielding and sys.platform != "win32":
            os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + _NICENESS)
        self._send((sys.path, modules))

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return the call's result or raise its error, and repeat its warnings here.

        A `ChildProcessError` says that the process crashed, or was killed.
        """
        request = _pickled((function, arguments))
        with self._lock:
            try:
                self._send(request)
                result, error, messages = pickle.load(self._process.stdout)
            except BaseException as cause:  # Its next reply would be to this request.
                self.kill()
                _interpreter.cache_clear()
                if isinstance(cause, EOFError | BrokenPipeError):
                    problem = f"a worker process ended with the status {self._process.wait()}"
                    raise ChildProcessError(problem) from None
                raise
        for message in messages:
            warnings.warn(str(message), type(message), stacklevel=3)
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        """End the process, from any thread. A call that is under way then fails."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:  # This closes the pipes, and waits.
            pass

    def _send(self, value: object) -> None:
        pickle.dump(value, self._process.stdin)
        self._process.stdin.flush()


@cache
def _interpreter(pid: int) -> Interpreter:
    return Interpreter()


@cache
def _query_stalls(pid: int) -> bool:
    def query() -> None:
        # Some queries are too small for the pools, but a group-by of two columns is not.
        frame = pl.DataFrame({"a": ["x", None], "b": [1, 2]})
        frame.select(pl.all().fill_null(strategy="forward")).group_by("a", "b").len().sort("b")

    thread = Thread(target=query, daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    return thread.is_alive()


class _Pickler(cloudpickle.Pickler):
    """Pickles Polars' tables as lists, since their own way needs the pool."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pl.LazyFrame):
            raise InputError("A lazy frame can't be collected after a fork. Collect it before.")
        if isinstance(value, pl.DataFrame):
            return pl.DataFrame, (value.get_columns(),)
        if isinstance(value, pl.Series):
            return pl.Series, (value.name, value.to_list(), value.dtype)
        return super().reducer_override(value)


def _pickled(value: Any) -> bytes:
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def _serve(modules: Sequence[str]) -> None:
    """Answer the parent's requests. This is the child's whole program."""
    Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    for name in modules:
        import_module(name)
    try:
        while True:
            replies.write(_reply_to(pickle.load(sys.stdin.buffer)))
            replies.flush()
    except EOFError:
        return
    except BrokenPipeError:  # The parent was killed, and an ordinary exit would flush again.
        os._exit(0)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


def _reply_to(request: bytes) -> bytes:
    result, error = None, None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            function, arguments = pickle.loads(request)
            result = function(*arguments)
        except Exception as raised:
            error = raised
    return _pickled((result, error, [warning.message for warning in caught]))


def _call_marked(key: tuple[str, str], arguments: Any, keywords: Any) -> Any:
    import_module(key[0])
    return _FORK_SAFE[key](*arguments, **keywords)
