"""The extra `torch`, and how to get it where it is missing."""

from importlib.util import find_spec


def require_torch() -> None:
    if find_spec("torch") is None:
        raise ImportError(
            "Training a network needs pairlearn's extra 'torch'. In its folder, run: "
            "pip install '.[torch]'"
        )
