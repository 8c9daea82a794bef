"""The extras, and how to get one where it is missing."""

from importlib.metadata import version
from importlib.util import find_spec


def require_torch() -> None:
    _require("Training a network", "torch", "torch")


def require_survey() -> None:
    _require("An analysis", "survey", "formulaic", "statsmodels")


def require_text() -> None:
    _require("Embedding text", "text", "sentence_transformers")
    # The extra rules this out, but the package may have come some other way.
    if int(version("sentence-transformers").partition(".")[0]) < 6:
        cause = "sentence-transformers before version 6 runs code from a model's folder"
        raise _missing(f"{cause}, so embedding text", "text")


def require_vision() -> None:
    _require("Reading photos", "vision", "PIL", "platformdirs", "torch", "transformers")


def require_llm() -> None:
    _require("Asking a language model", "llm", "openai")


def require_collect() -> None:
    _require("Collecting answers", "collect", "flask", "waitress")


def _require(purpose: str, extra: str, *modules: str) -> None:
    if any(find_spec(name) is None for name in modules):
        raise _missing(purpose, extra)


def _missing(purpose: str, extra: str) -> ImportError:
    return ImportError(
        f"{purpose} needs pairlearn's extra '{extra}'. In its folder, run: pip install '.[{extra}]'"
    )
