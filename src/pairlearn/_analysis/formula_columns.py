"""The columns that a formula reads, and the rows in which they are all filled.

formulaic looks for empty cells only in a term's result. By then `I(age > 40)` has made one false,
and `scale(age)` has spread it to every row. Its `required_variables` misses those in `scale(...)`.
"""

import ast
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairlearn._data.encoders.category import NO_CATEGORY
from pairlearn._utils.types import Bools

_GAP_METHODS = {"fillna", "isna", "isnull", "notna", "notnull"}
_GAP_FUNCTIONS = {"isnan", "nan_to_num"}
_OF_NEIGHBOURS = {"lag", "shift", "diff", "rolling"}


@dataclass(frozen=True)
class FormulaColumns:
    names: frozenset[str] = frozenset()
    """Every name that the terms read, whether or not the table has it."""
    needed: frozenset[str] = frozenset()
    """Those whose empty cells some term does not provide for, as `age.fillna(0)` does."""
    reads_neighbours: bool = False

    @classmethod
    def of(cls, side: Any) -> "FormulaColumns":
        """Read one side of a formula that formulaic has parsed."""
        factors = (factor for term in side for factor in term.factors)
        return sum(map(cls._of_factor, factors), cls())

    @classmethod
    def _of_factor(cls, factor: Any) -> "FormulaColumns":
        if factor.eval_method.value != "python":
            names = frozenset([factor.expr] if factor.eval_method.value == "lookup" else [])
            return cls(names, names)
        tree = ast.parse(re.sub("`([^`]*)`", lambda name: f"Q({name[1]!r})", factor.expr).strip())
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        names = frozenset(filter(None, map(_column_name, ast.walk(tree))))
        needed = names - {_column_provided_for(call) for call in calls}
        return cls(names, needed, any(_function_name(call) in _OF_NEIGHBOURS for call in calls))

    def __add__(self, other: "FormulaColumns") -> "FormulaColumns":
        neighbours = self.reads_neighbours or other.reads_neighbours
        return FormulaColumns(self.names | other.names, self.needed | other.needed, neighbours)

    def filled_rows(self, frame: Any) -> Bools:
        filled = np.ones(len(frame), bool)
        for name in self.needed.intersection(frame):
            filled &= frame[name].notna().to_numpy()
            if frame[name].dtype.kind == "O":  # A pandas frame's text is as the user gave it.
                filled &= ~frame[name].astype(str).str.strip().isin(["", *NO_CATEGORY]).to_numpy()
        return filled

    def take(self, frame: Any, rows: Any) -> Any:
        """Return these rows of the formula's columns, without the levels that only others have."""
        part = frame[[name for name in frame if name in self.names]].iloc[rows]
        part = part.reset_index(drop=True)
        for name in self.needed.intersection(part.select_dtypes("category")):
            part[name] = part[name].cat.remove_unused_categories()
        return part


def _function_name(call: ast.Call) -> str | None:
    return getattr(call.func, "attr", getattr(call.func, "id", None))


def _column_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
            return name
    return None


def _column_provided_for(call: ast.Call) -> str | None:
    if isinstance(call.func, ast.Attribute) and call.func.attr in _GAP_METHODS:
        return _column_name(call.func.value)
    if call.args and _function_name(call) in _GAP_FUNCTIONS:
        return _column_name(call.args[0])
    return None
