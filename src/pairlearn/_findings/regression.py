"""Least squares by a formula. formulaic reads it, and statsmodels fits it.

The columns that a formula reads, and the rows in which they are all filled.

formulaic looks for empty cells only in a term's result. By then `I(age > 40)` has made one false,
and `scale(age)` has spread it to every row. Its `required_variables` misses those in `scale(...)`.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from pairlearn._data.answers.labels import FEWEST_LABELS, KnownLabels
from pairlearn._data.encoders.category import NO_CATEGORY
from pairlearn._findings.pooling import Linearised, Pooled, by_prediction, by_rubin
from pairlearn._findings.survey import OUTCOME, Survey, Terms
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.types import Bools, Floats, Ints
from pairlearn._utils.warnings import warn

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


_EXAMPLE = 'Write it like "log(value) ~ education + experience".'
_MOST_TERMS = 1_000
_MOST_LEVERAGE = 0.25
"""A coefficient rests on too few labels if one of them has a larger share of its variance."""


@dataclass(frozen=True)
class Regression:
    survey: Survey
    formula: str
    outcome: Any
    names: list[str]
    rows: Ints
    """Those with a weight and no empty cell."""
    columns: Floats

    @classmethod
    def of(cls, formula: str, survey: Survey) -> "Regression":
        left, right = _sides(formula)
        if left is None or OUTCOME not in _columns(formula, left).names:
            raise InputError(f"The formula needs {OUTCOME!r} before its ~. {_EXAMPLE}")
        weighted = survey.weights > 0
        wanted = weighted & _columns(formula, left).filled_rows(survey.frame)
        own = cls(survey, formula, left, *_design(formula, right, survey, wanted))
        names = own.names
        if len(own.rows) <= len(names):
            raise InputError(
                f"The formula has {count(len(names), 'coefficient')}, and only "
                f"{count(len(own.rows), 'row')} to fit them. Use fewer terms."
            )
        if copies := [names[k] for k in _dependent(own.columns)]:
            raise InputError(
                f"The formula's {listing(copies, 3)} can't be told apart from its earlier terms, "
                "or is 0 in every row. Leave it out."
            )
        if n_empty := int(weighted.sum()) - len(own.rows):
            warn(
                "rows_left_out",
                f"The regression leaves out {count(n_empty, 'row')} with an empty cell in a column "
                "of the formula, or for which a term gives no number.",
            )
        return own

    @property
    def terms(self) -> Terms:
        return _as_terms(self.rows, self.columns, len(self.survey.weights))

    def from_draws(self, draws: Floats) -> Pooled:
        from statsmodels.regression.linear_model import WLS

        weights, errors = self.survey.weights[self.rows], {"cov_type": "HC1"}
        degrees = len(self.rows) - len(self.names)
        if self.survey.clusters is not None:
            names, groups = np.unique(self.survey.clusters[self.rows], return_inverse=True)
            if not (degrees := len(names) - 1):
                raise InputError("The formula's rows are all in one cluster, so it has no errors.")
            errors = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}  # type: ignore[dict-item]
        sizes = np.abs(self.columns).max(axis=0)
        columns, found = self.columns / sizes, []
        for outcome in self._outcomes(draws).T:
            fitted = WLS(outcome, columns, weights, hasconst=False).fit(**errors)
            found.append([fitted.params / sizes, np.diag(fitted.cov_params()) / sizes**2])
        estimates, variances = np.array(found).transpose(1, 0, 2)
        return by_rubin(estimates, np.maximum(variances, 0), degrees)

    def from_labels(self, known: KnownLabels, predictions: Floats) -> Pooled | None:
        """Return None if too few labels bear on any term, since all must come from one fit."""
        _, places, _ = np.intersect1d(self.rows, known.rows, True, return_indices=True)
        if len(places) < FEWEST_LABELS + len(self.names) or len(_dependent(self.columns[places])):
            return None
        filled = predictions[:, :1].copy()
        filled[known.rows, 0] = known.labels
        expected = self._outcomes(predictions).mean(axis=1)
        labels, inverse = self._fit(self._outcomes(filled)[:, 0], places)
        if (np.max(inverse**2, axis=1) > _MOST_LEVERAGE * np.sum(inverse**2, axis=1)).any():
            return None
        predicted, everyone = (self._fit(expected, each)[0] for each in (places, slice(None)))
        clusters = None if self.survey.clusters is None else self.survey.clusters[self.rows]
        found = by_prediction(labels, predicted, everyone, places, clusters)
        factor = (len(places) - 1) / (len(places) - len(self.names))
        return found._replace(variances=factor * found.variances)

    def _fit(self, outcome: Floats, places: Ints | slice) -> tuple[Linearised, Floats]:
        from statsmodels.regression.linear_model import WLS

        sizes, weights = np.abs(self.columns).max(axis=0), self.survey.weights[self.rows][places]
        fitted = WLS(outcome[places], self.columns[places] / sizes, weights, hasconst=False).fit()
        inverse = fitted.model.pinv_wexog / sizes[:, None]
        return Linearised(fitted.params / sizes, (inverse * fitted.wresid).T), inverse

    def _outcomes(self, draws: Floats) -> Floats:
        """Return the left side of the formula for its rows, with a column for each draw.

        A transform such as `scale` takes each draw's own mean and spread.
        """
        every = self.survey.with_values(draws[:, 0])
        frame, found = FormulaColumns.of(self.outcome).take(every, self.rows), []
        for values in draws[self.rows].T:
            with _reading(self.formula):
                own = self.outcome.get_model_matrix(
                    frame.assign(**{OUTCOME: values}), output="numpy", na_action="ignore"
                )
            if own.shape[1] != 1:
                raise InputError(
                    f"The formula has {own.shape[1]} outcomes. Give one number, such as "
                    "log(value) or I(1 * (value < 300))."
                )
            found.append(np.asarray(own, float)[:, 0])
            if (bad := ~np.isfinite(found[-1])).any():
                raise InputError(
                    f"The formula's outcome is no finite number in {count(int(bad.sum()), 'row')}, "
                    f"as where the value is {values[bad].min():.6g}. If values can be 0, write "
                    "log(value + 1), or use value itself."
                )
        return np.column_stack(found)


def terms_of(formula: str, survey: Survey) -> Terms:
    """Return the terms of a formula's right side, which may be all that it has."""
    every = np.ones(len(survey.weights), bool)
    _, rows, columns = _design(formula, _sides(formula)[1], survey, every)
    return _as_terms(rows, columns, len(survey.weights))


def _sides(formula: str) -> tuple[Any, Any]:
    from formulaic import Formula

    with _reading(formula):
        parsed = Formula(formula)
    return getattr(parsed, "lhs", None), getattr(parsed, "rhs", parsed)


def _columns(formula: str, side: Any) -> FormulaColumns:
    with _reading(formula):
        return FormulaColumns.of(side)


def _design(
    formula: str, right: Any, survey: Survey, wanted: Bools
) -> tuple[list[str], Ints, Floats]:
    """Return the terms' names, the `wanted` rows that have every term, and the values there."""
    read = _columns(formula, right)
    rows = np.flatnonzero(wanted & read.filled_rows(survey.frame))
    if not len(rows):
        raise InputError("No row has all of the formula's columns filled. Leave the emptiest out.")
    if read.reads_neighbours and len(rows) < len(wanted):
        raise InputError(
            "The formula reads neighbouring rows, but some rows are left out for an empty cell or "
            "a weight of 0. Add the lagged values to the table as a column."
        )
    with _reading(formula, f"The columns are {listing(survey.frame)}."):
        if OUTCOME in read.names:
            raise ValueError(f"{OUTCOME!r} belongs before the ~ alone")
        matrix = right.get_model_matrix(
            read.take(survey.frame, rows), output="sparse", drop_rows=(gone := set[int]())
        )
        names = list(matrix.model_spec.column_names)
    if not 0 < len(names) <= _MOST_TERMS:
        raise InputError(f"The formula has {len(names):,} columns. Give from 1 to {_MOST_TERMS:,}.")
    if (bad := ~np.isfinite(columns := matrix.toarray().astype(float)).all(axis=0)).any():
        raise InputError(f"The formula's {quote(names[bad.argmax()])} is infinite in some rows.")
    return names, np.delete(rows, list(gone)), columns


def _as_terms(rows: Ints, columns: Floats, n_rows: int) -> Terms:
    every = np.full((n_rows, columns.shape[1]), np.nan)
    every[rows] = columns
    left_out = np.isnan(every[:, :1])
    return Terms(every[:, :0]) + Terms.of_columns(np.hstack([every, left_out]))


def _dependent(columns: Floats) -> Ints:
    """Return the columns that the earlier ones add up to."""
    unit = columns / np.maximum(np.abs(columns).max(axis=0), 1e-300)
    left = np.abs(np.diag(np.linalg.qr(unit, "r")))
    return np.flatnonzero(left <= 1e-9 * np.linalg.norm(unit, axis=0))


@contextmanager
def _reading(formula: str, remedy: str = _EXAMPLE) -> Iterator[None]:
    """A formula is the user's code, and may raise anything."""
    if not isinstance(formula, str):
        raise InputError(f"The formula is a {type(formula).__name__}, not text. {_EXAMPLE}")
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        cause = str(error).split("\n")[0].rstrip(".")
        raise InputError(f"The formula {formula!r} can't be used: {cause}. {remedy}") from error
