"""Work that needs Polars, in a process where Polars would hang.

A forked process inherits Polars' pool without its threads, so each query waits for ever, and the
pool can't be started anew. Such a process passes the work to a fresh interpreter. So may one whose
threads must not wait for that work.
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
_FUNCTIONS: dict[tuple[str, str], Callable[..., Any]] = {}
_IMPORTED_IN = os.getpid()
_PATIENCE = 2.0
"""Seconds for a query that takes a thousandth of one. A false alarm costs only time."""
_NICENESS = 5
"""At the lowest priority, the work would never end on a busy machine."""
_PROGRAM = (
    "import pickle, sys; sys.path[:], modules = pickle.load(sys.stdin.buffer); "
    f"import {__name__} as forks; forks.serve(modules)"
)


def fork_safe(function: _Function) -> _Function:
    """Mark a function whose arguments and result can be pickled, and that changes neither."""
    _FUNCTIONS[key := (function.__module__, function.__qualname__)] = function

    @wraps(function)
    def call(*given: Any, **options: Any) -> Any:
        if polars_hangs():
            return _interpreter(os.getpid()).call(key, given, options)
        return function(*given, **options)

    return cast(_Function, call)


def polars_hangs() -> bool:
    worker = os.getpid() != _IMPORTED_IN or multiprocessing.parent_process() is not None
    return worker and _query_stalls(os.getpid())


@cache
def _query_stalls(pid: int) -> bool:
    def ask() -> None:
        """Some queries are too small for the pools, but a group-by of two columns is not."""
        frame = pl.DataFrame({"a": ["x", None], "b": [1, 2]}).select(
            pl.all().fill_null(strategy="forward")
        )
        frame.group_by("a", "b").len().sort("b")

    query = Thread(target=ask, daemon=True)
    query.start()
    query.join(_PATIENCE)
    return query.is_alive()


class _Pickler(cloudpickle.Pickler):
    """Polars' own way to pickle a large table needs its pool too."""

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


class Interpreter:
    """It ends with the process that started it, even in the middle of a call.

    In a session of its own, it leaves Ctrl-C to that process.
    """

    def __init__(self, *modules: str, yielding: bool = False) -> None:
        """It loads the `modules` at once. One that is `yielding` has a low priority."""
        self._lock = Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        if yielding and sys.platform != "win32":
            os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + _NICENESS)
        self._send(pickle.dumps((sys.path, modules)))

    def kill(self) -> None:
        """Any thread may. A call that is under way then fails."""
        self._process.kill()

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # This closes the pipes, and waits.
            pass

    def run(self, function: Callable[..., Any], *given: Any) -> Any:
        """Call a function that is marked as `fork_safe`."""
        return self.call((function.__module__, function.__qualname__), given, {})

    def call(self, *request: Any) -> Any:
        assert self._process.stdout is not None
        content = pickle.dumps(_pickled(request))
        with self._lock:
            try:
                self._send(content)
                result, error, warned = pickle.load(self._process.stdout)
            except BaseException:  # Its next answer would be to this request.
                self._process.kill()
                _interpreter.cache_clear()
                raise
        for message in warned:
            warnings.warn(str(message), type(message), stacklevel=4)
        if error is not None:
            raise error
        return result

    def _send(self, content: bytes) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(content)
        self._process.stdin.flush()


@cache
def _interpreter(pid: int) -> Interpreter:
    return Interpreter()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


def serve(modules: Sequence[str]) -> None:
    Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    for name in modules:
        import_module(name)
    while True:
        try:
            request, result, error = pickle.load(sys.stdin.buffer), None, None
        except EOFError:
            return
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always", UserWarning)
            try:
                key, given, options = pickle.loads(request)
                import_module(key[0])
                result = _FUNCTIONS[key](*given, **options)
            except Exception as raised:
                error = raised
        try:
            replies.write(_pickled((result, error, [each.message for each in warned])))
            replies.flush()
        except BrokenPipeError:  # The caller was killed.
            os._exit(0)
