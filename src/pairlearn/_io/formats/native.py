"""Workbooks, Parquet, Stata and SPSS files are parsed in a process of their own.

Their readers are native code, which a damaged file can abort. Only that process then ends.

It is a plain subprocess. A pool, such as loky's, can't be started in a daemonic process, which
the workers of Dask and of `multiprocessing.Pool` are.
"""

import atexit
import pickle
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import polars as pl

from pairlearn._utils.errors import InputError

_PROGRAM = [sys.executable, "-P", str(Path(__file__).with_name("native_reader.py"))]
_KINDS = {
    "workbook": "a workbook",
    "parquet": "a Parquet file",
    "parquet_part": "a Parquet file",
    "statistical": "a Stata or SPSS file",
}
"""The functions of native_reader.py, and what each reads."""
_IDLE: list["_Child"] = []
"""Starting a process takes longer than reading a part, so they are used again."""


def read(kind: str, source: str, *arguments: object) -> Any:
    """Read a whole file by the function `kind`, and leave no process to hold its memory."""
    try:
        return _call(kind, source, arguments)
    finally:
        close_idle()


def ask(path: Path, rows: slice | None, source: str) -> pl.DataFrame:
    """Return some rows of a Parquet file or, for None, its shape. The process stays for more."""
    return _call("parquet_part", source, (str(path), rows))


@atexit.register
def close_idle() -> None:
    with suppress(IndexError):
        while True:
            _IDLE.pop().close()


def damaged(kind: str, source: str, cause: object) -> InputError:
    return InputError(
        f"{source} can't be read as {_KINDS[kind]} ({str(cause)[:200]}). Save it again, or as CSV."
    )


def _call(kind: str, source: str, arguments: tuple[object, ...]) -> Any:
    try:
        child = _IDLE.pop()
    except IndexError:
        child = _Child()
    try:
        result = child.call(kind, source, arguments)
    except BaseException:
        child.close()
        raise
    _IDLE.append(child)
    return result


class _Child:
    """A running native_reader.py."""

    def __init__(self) -> None:
        self._open = ExitStack()
        self._log = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process: Any = self._open.enter_context(
            subprocess.Popen(
                _PROGRAM, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
            )
        )

    def call(self, kind: str, source: str, arguments: tuple[object, ...]) -> Any:
        try:
            pickle.dump((kind, arguments), self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise damaged(kind, source, error) from None
        except (OSError, EOFError, pickle.UnpicklingError):
            self._process.communicate()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if last_words.startswith(("ImportError", "ModuleNotFoundError")):
            raise ImportError(last_words)
        cause = last_words if self._process.returncode == 1 else "its reader crashed"
        raise damaged(kind, source, cause)

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._open.close()
