"""Learn ordinary regressors and classifiers from answers about pairs.

The names in ``__all__`` are the public interface. Modules that begin with an underscore are
private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from pairlearn._errors import InputError, PairlearnWarning
from pairlearn._version import __version__

if TYPE_CHECKING:
    from pairlearn import model_selection
    from pairlearn._data.comparisons import Comparisons
    from pairlearn._data.similarities import Similarities
    from pairlearn._data.target import Target
    from pairlearn._estimators.classifier import PairClassifier
    from pairlearn._estimators.regressor import PairRegressor
    from pairlearn._files.model_file import load, save

__all__ = [
    "Comparisons",
    "InputError",
    "PairClassifier",
    "PairRegressor",
    "PairlearnWarning",
    "Similarities",
    "Target",
    "__version__",
    "load",
    "model_selection",
    "save",
]

# Loaded on first use, so that `pairlearn --help` does not wait for scikit-learn.
_HOMES = {
    "Comparisons": "_data.comparisons",
    "PairClassifier": "_estimators.classifier",
    "PairRegressor": "_estimators.regressor",
    "Similarities": "_data.similarities",
    "Target": "_data.target",
    "load": "_files.model_file",
    "save": "_files.model_file",
}

if not TYPE_CHECKING:  # Hidden from type checkers, so that they still catch a misspelt name.

    def __getattr__(name: str) -> object:
        if name == "model_selection":
            return _import_module("pairlearn.model_selection")
        if name in _HOMES:
            return getattr(_import_module(f"pairlearn.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'pairlearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
