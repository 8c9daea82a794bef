"""Learn ordinary regressors and classifiers from answers about pairs.

The names in ``__all__`` are the public interface. Modules that begin with an underscore are
private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from pairlearn import _moved
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import PairlearnWarning
from pairlearn._version import __version__

if TYPE_CHECKING:
    from pairlearn import metrics, model_selection, plots
    from pairlearn._analysis.analysis import Analysis
    from pairlearn._analysis.entry import analyze
    from pairlearn._collect.entry import ask
    from pairlearn._collect.llm.judge import LLMJudge
    from pairlearn._data.answers.comparisons import Comparisons
    from pairlearn._data.answers.one_sided import Losers, Winners
    from pairlearn._data.answers.similarities import Similarities
    from pairlearn._data.tables.table import Table
    from pairlearn._data.targets.target import Target
    from pairlearn._estimators.calibration import calibrate
    from pairlearn._estimators.cips import CIPSClassifier
    from pairlearn._estimators.classifier import PairClassifier
    from pairlearn._estimators.rank_match import RankMatchRegressor
    from pairlearn._estimators.regressor import PairRegressor
    from pairlearn._estimators.risk_approximation import RiskApproximationRegressor
    from pairlearn._estimators.saving import load, save
    from pairlearn._estimators.sd import SDClassifier
    from pairlearn._estimators.sllc import SLLCClassifier
    from pairlearn._estimators.target_transform import TargetTransformRegressor
    from pairlearn._leaderboard.entry import leaderboard
    from pairlearn._losses.bregman import BregmanGenerator
    from pairlearn._planning.audit import Audit, audit
    from pairlearn._planning.questions import Questions
    from pairlearn._planning.suggest import suggest
    from pairlearn._report.page import report

_moved.install()

__all__ = [
    "Analysis",
    "Audit",
    "BregmanGenerator",
    "CIPSClassifier",
    "Comparisons",
    "InputError",
    "LLMJudge",
    "Losers",
    "PairClassifier",
    "PairRegressor",
    "PairlearnWarning",
    "Questions",
    "RankMatchRegressor",
    "RiskApproximationRegressor",
    "SDClassifier",
    "SLLCClassifier",
    "Similarities",
    "Table",
    "Target",
    "TargetTransformRegressor",
    "Winners",
    "__version__",
    "analyze",
    "ask",
    "audit",
    "calibrate",
    "leaderboard",
    "load",
    "metrics",
    "model_selection",
    "plots",
    "report",
    "save",
    "suggest",
]

# Loaded on first use, so that `pairlearn --help` does not wait for scikit-learn.
_HOMES = {
    "Analysis": "_analysis.analysis",
    "Audit": "_planning.audit",
    "BregmanGenerator": "_losses.bregman",
    "CIPSClassifier": "_estimators.cips",
    "Comparisons": "_data.answers.comparisons",
    "LLMJudge": "_collect.llm.judge",
    "Losers": "_data.answers.one_sided",
    "PairClassifier": "_estimators.classifier",
    "PairRegressor": "_estimators.regressor",
    "Questions": "_planning.questions",
    "RankMatchRegressor": "_estimators.rank_match",
    "RiskApproximationRegressor": "_estimators.risk_approximation",
    "SDClassifier": "_estimators.sd",
    "SLLCClassifier": "_estimators.sllc",
    "Similarities": "_data.answers.similarities",
    "Table": "_data.tables.table",
    "Target": "_data.targets.target",
    "TargetTransformRegressor": "_estimators.target_transform",
    "Winners": "_data.answers.one_sided",
    "analyze": "_analysis.entry",
    "ask": "_collect.entry",
    "audit": "_planning.audit",
    "calibrate": "_estimators.calibration",
    "leaderboard": "_leaderboard.entry",
    "load": "_estimators.saving",
    "report": "_report.page",
    "save": "_estimators.saving",
    "suggest": "_planning.suggest",
}

if not TYPE_CHECKING:  # Hidden from type checkers, so that they still catch a misspelt name.

    def __getattr__(name: str) -> object:
        if name in ("metrics", "model_selection", "plots"):
            return _import_module(f"pairlearn.{name}")
        if name in _HOMES:
            return getattr(_import_module(f"pairlearn.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'pairlearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
