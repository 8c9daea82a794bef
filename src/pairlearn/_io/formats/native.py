"""Workbooks, Parquet, Stata and SPSS files are parsed in a process of their own.

Their readers are native code, which a damaged file can abort. Only that process then ends.
"""

import atexit
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import polars as pl

from pairlearn._utils.errors import InputError

_KINDS = {
    "workbook": "a workbook",
    "parquet": "a Parquet file",
    "parts": "a Parquet file",
    "statistical": "a Stata or SPSS file",
}


class _Child:
    """Runs the function `kind` of native_reader.py."""

    def __init__(self, kind: str, arguments: Sequence[str] = ()) -> None:
        program = Path(__file__).with_name("native_reader.py")
        command = [sys.executable, "-P", str(program), kind, *arguments]
        self._kind, self._open = kind, ExitStack()
        self._log = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = self._open.enter_context(
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
            )
        )

    def send(self, content: bytes, last: bool) -> None:
        pipe = self._process.stdin
        assert pipe is not None
        with suppress(OSError):  # A closed pipe, for which Windows has another error
            pipe.write(content)
            pipe.close() if last else pipe.flush()

    def receive(self, source: str) -> pl.DataFrame | None:
        """Return the next frame, or None if the process has finished well."""
        pipe = self._process.stdout
        assert pipe is not None
        size = int.from_bytes(pipe.read(8))
        if size and len(data := pipe.read(size)) == size:
            try:
                return pl.read_ipc(io.BytesIO(data))
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                raise damaged(self._kind, source, error) from None
        if status := self._process.wait():
            self._log.seek(0)
            said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            if said.startswith(("ImportError", "ModuleNotFoundError")):
                raise ImportError(said)
            raise damaged(self._kind, source, said if status == 1 else "its reader crashed")
        return None

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._open.close()


def frames(
    kind: str, content: bytes, arguments: Sequence[str], source: str
) -> Generator[pl.DataFrame, None, None]:
    with closing(_Child(kind, arguments)) as child:
        child.send(content, last=True)
        while (frame := child.receive(source)) is not None:
            yield frame


_IDLE: list[_Child] = []
"""Starting a process takes longer than reading a part, so they are used again."""


def ask(path: Path, rows: slice | None, source: str) -> pl.DataFrame:
    """Return some rows of a Parquet file or, for None, its shape."""
    try:
        child = _IDLE.pop()
    except IndexError:
        child = _Child("parts")
    try:
        request = [str(path), rows and [rows.start, rows.stop - rows.start]]
        child.send(f"{json.dumps(request)}\n".encode(), last=False)
        if (frame := child.receive(source)) is None:
            raise damaged("parts", source, "its reader stopped")
    except BaseException:
        child.close()
        raise
    _IDLE.append(child)
    return frame


@atexit.register
def close_idle() -> None:
    while _IDLE:
        _IDLE.pop().close()


def damaged(kind: str, source: str, cause: object) -> InputError:
    return InputError(
        f"{source} can't be read as {_KINDS[kind]} ({str(cause)[:200]}). Save it again, or as CSV."
    )
