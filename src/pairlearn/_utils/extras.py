"""The optional libraries: whether each extra is installed, and PyTorch's devices and threads.

Nothing here imports one until it is called.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from pairlearn._utils.errors import InputError


def require_torch() -> None:
    _require("Training a network", "torch", "torch")


def require_survey() -> None:
    _require("An analysis", "survey", "formulaic", "statsmodels")


def require_statistical(source: str, program: str) -> None:
    _require(f"{source} is a file of {program}, which", "survey", "pyreadstat")


def require_text() -> None:
    _require("Embedding text", "text", "sentence_transformers")
    # The extra rules this out, but the package may have come some other way.
    if int(version("sentence-transformers").partition(".")[0]) < 6:
        cause = "sentence-transformers before version 6 runs code from a model's folder"
        raise ImportError(needs_extra(f"{cause}, so embedding text", "text"))


def require_vision() -> None:
    _require("Reading photos", "vision", "PIL", "platformdirs", "torch", "transformers")


def require_llm() -> None:
    _require("Asking a language model", "llm", "openai")


def require_collect() -> None:
    _require("Collecting answers", "collect", "babel", "flask", "segno", "waitress")


def require_onnx() -> None:
    _require("Exporting a model", "onnx", "onnx")


def require_pdf() -> None:
    _require("Showing a PDF", "collect", "pypdfium2")


def _require(purpose: str, extra: str, *modules: str) -> None:
    if any(find_spec(name) is None for name in modules):
        raise ImportError(needs_extra(purpose, extra))


def needs_extra(purpose: str, extra: str) -> str:
    """Return the message that says how to install an extra."""
    # This interpreter has pairlearn, from wherever it came, so pip adds only what the extra needs.
    command = f'{sys.executable} -m pip install "pairlearn[{extra}]"'
    return f"{purpose} needs pairlearn's extra '{extra}'. Run: {command}"


def find_device(name: object) -> Any:
    """Return the device, if it can be used. "auto" is a GPU where there is one."""
    import torch

    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)  # type: ignore[call-overload]
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # Each kind of device fails in its own way.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0][:150]
        raise InputError(
            f"The device {name!r} can't be used ({cause}). Give 'cpu', or a GPU that this build of "
            "PyTorch supports, such as 'cuda' or 'mps'."
        ) from None
    return device


@contextmanager
def threads_restored() -> Iterator[None]:
    """Undo any change that the block makes to PyTorch's number of threads."""
    import torch

    before = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(before)
