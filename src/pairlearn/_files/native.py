"""Workbooks and Parquet are parsed in a process of their own.

Their readers are native code, which a damaged file can abort. Only that process then ends.
"""

import io
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import polars as pl

from pairlearn._errors import InputError

_KINDS = {"workbook": "a workbook", "parquet": "a Parquet file"}


def frames(
    kind: str, content: bytes, arguments: Sequence[str], source: str
) -> Generator[pl.DataFrame, None, None]:
    """Yield what the function `kind` of native_reader.py yields."""
    program = Path(__file__).with_name("native_reader.py")
    command = [sys.executable, "-P", str(program), kind, *arguments]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
        ) as child,
    ):
        assert child.stdin is not None
        assert child.stdout is not None
        try:
            _send(child.stdin, content)
            while size := int.from_bytes(child.stdout.read(8)):
                if len(data := child.stdout.read(size)) < size:
                    break
                yield _frame(data, kind, source)
            if child.wait():
                log.seek(0)
                said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                if said.startswith(("ImportError", "ModuleNotFoundError")):
                    raise ImportError(said)
                raise damaged(kind, source, said if child.returncode == 1 else "its reader crashed")
        finally:
            child.kill()


def damaged(kind: str, source: str, cause: object) -> InputError:
    return InputError(
        f"{source} can't be read as {_KINDS[kind]} ({str(cause)[:200]}). Save it again, or as CSV."
    )


def _send(pipe: IO[bytes], content: bytes) -> None:
    with suppress(BrokenPipeError), pipe:
        pipe.write(content)


def _frame(data: bytes, kind: str, source: str) -> pl.DataFrame:
    try:
        return pl.read_ipc(io.BytesIO(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise damaged(kind, source, error) from None
