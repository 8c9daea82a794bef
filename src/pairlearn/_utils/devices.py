"""PyTorch's devices and threads. PyTorch is imported only when they are asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pairlearn._utils.errors import InputError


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
    import torch

    before = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(before)
