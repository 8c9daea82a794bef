"""Where the classes are now that the pickles of release ed34fe9 name by private paths.

Later pickles name public classes alone, so this table changes only when a class in it moves again.
Those old pickles also hold these classes' field names, which must therefore stay.
"""

import sys
from importlib import import_module
from types import ModuleType

_MODULES = {
    "_data.columns": "_data.encoders.number",
    "_data.comparisons": "_data.answers.comparisons",
    "_data.features": "_data.encoders.encoder",
    "_data.notation": "_data.tables.notation",
    "_data.one_sided": "_data.answers.one_sided",
    "_data.quantiles": "_data.targets.quantiles",
    "_data.similarities": "_data.answers.similarities",
    "_data.sparse_columns": "_data.encoders.encoder",
    "_data.target": "_data.targets.target",
    "_data.text": "_data.encoders.tfidf",
    "_inference.link": "_values.link",
    "_inference.shares": "_score.assessment",
    "_diagnosis.record": "_diagnostics.record",
    "_estimators.cips": "_papers.cips",
    "_estimators.rank_match": "_papers.rank_match",
    "_estimators.risk_approximation": "_papers.risk_approximation",
    "_estimators.sd": "_papers.sd",
    "_estimators.sllc": "_papers.sllc",
    "_estimators.target_transform": "_papers.target_transform",
    "_losses.links": "_estimators.links",
    "_planning.audit": "_planning.privacy",
    "_planning.questions": "_planning.suggestions",
    "_scorers.bases": "_score.bases",
    "_scorers.network": "_score.network",
    "_scorers.score": "_score.bases",
    "_scorers.trees": "_score.trees",
}
"""Each module that is gone, and the one that has its classes."""
_CLASSES = {
    "_data.columns:Category": "_data.encoders.category:Category",
    "_data.text:Words": "_data.encoders.tfidf:Tfidf",
    "_data.text:Embedded": "_data.encoders.embedding:Embedding",
}
"""The classes that were renamed, or went elsewhere."""


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> object:
        old = self.__name__.removeprefix("pairlearn.")
        if name.startswith("__"):  # Tools that look through `sys.modules` must import nothing.
            raise AttributeError(name)
        home, _, new = _CLASSES.get(f"{old}:{name}", f"{_MODULES[old]}:{name}").partition(":")
        return getattr(import_module(f"pairlearn.{home}"), new)


def install() -> None:
    """`pickle` reads no table, but it finds a module in `sys.modules`."""
    for package in ("_diagnosis", "_inference", "_losses", "_scorers"):
        sys.modules[f"pairlearn.{package}"] = ModuleType(f"pairlearn.{package}")
    for old in _MODULES:
        sys.modules[f"pairlearn.{old}"] = _StandIn(f"pairlearn.{old}")
