"""Weighted least squares by a formula, with sandwich errors.

formulaic reads the formula, and statsmodels fits it. formulaic looks for empty cells only in a
term's result. By then `I(age > 40)` has made one false, and `scale(age)` has spread it to every
row. So the rows with an empty cell are left out first, by the columns that the formula reads.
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
from pairlearn._findings.latent_regression import Terms
from pairlearn._findings.pooling import Pooled, by_prediction, by_rubin
from pairlearn._findings.survey import OUTCOME, Linearised, Survey
from pairlearn._utils.arrays import Bools, Floats, Ints
from pairlearn._utils.errors import InputError, count, listing, quote
from pairlearn._utils.warnings import warn

_EXAMPLE = 'Write it like "log(value) ~ education + experience".'
_MOST_TERMS = 1_000
_GAP_METHODS = {"fillna", "isna", "isnull", "notna", "notnull"}
_GAP_FUNCTIONS = {"isnan", "nan_to_num"}
_OF_NEIGHBOURS = {"lag", "shift", "diff", "rolling"}


@dataclass(frozen=True)
class Regression:
    survey: Survey
    outcome: "_Side"
    names: list[str]
    rows: Ints
    """Those with a weight and no empty cell."""
    columns: Floats

    @classmethod
    def of(cls, formula: str, survey: Survey) -> "Regression":
        outcome, right = _sides(formula)
        if OUTCOME not in outcome.names:
            raise InputError(f"The formula needs {OUTCOME!r} before its ~. {_EXAMPLE}")
        weighted = survey.weights > 0
        names, rows, columns = _design(right, survey, weighted & outcome.filled_rows(survey.frame))
        if len(rows) <= len(names):
            raise InputError(
                f"The formula has {count(len(names), 'coefficient')}, and only "
                f"{count(len(rows), 'row')} to fit them. Use fewer terms."
            )
        if copies := [names[k] for k in _dependent(columns)]:
            raise InputError(
                f"The formula's {listing(copies, 3)} can't be told apart from its earlier terms, "
                "or is 0 in every row. Leave it out."
            )
        if n_empty := int(weighted.sum()) - len(rows):
            warn(
                "rows_left_out",
                f"The regression leaves out {count(n_empty, 'row')} with an empty cell in a column "
                "of the formula, or for which a term gives no number.",
            )
        return cls(survey, outcome, names, rows, columns)

    @property
    def terms(self) -> Terms:
        return _as_terms(self.rows, self.columns, len(self.survey.weights))

    def from_draws(self, draws: Floats) -> Pooled:
        """Estimate the coefficients by Rubin's rules."""
        errors: dict[str, Any] = {"cov_type": "HC1"}
        degrees = len(self.rows) - len(self.names)
        if (clusters := self.survey.clusters_of(self.rows)) is not None:
            names, codes = np.unique(clusters, return_inverse=True)
            if not (degrees := len(names) - 1):
                raise InputError("The formula's rows are all in one cluster, so it has no errors.")
            errors = {"cov_type": "cluster", "cov_kwds": {"groups": codes}}
        estimates, variances = [], []
        for outcome in self._outcomes(draws).T:
            fitted, sizes = self._fit(outcome, slice(None), **errors)
            estimates.append(fitted.params / sizes)
            variances.append(np.diag(fitted.cov_params()) / sizes**2)
        return by_rubin(np.array(estimates), np.maximum(variances, 0), degrees)

    def from_labels(
        self, known: KnownLabels, predictions: Floats, most_leverage: float = 0.25
    ) -> Pooled | None:
        """Estimate them by PPI++, or return None if too few labels bear on any one of them.

        That includes where one label has over `most_leverage` of a coefficient's variance.
        """
        _, places, _ = np.intersect1d(self.rows, known.rows, True, return_indices=True)
        if len(places) < FEWEST_LABELS + len(self.names) or len(_dependent(self.columns[places])):
            return None
        filled = predictions[:, :1].copy()
        filled[known.rows, 0] = known.labels
        expected = self._outcomes(predictions).mean(axis=1)
        labels, inverse = self._linearised(self._outcomes(filled)[:, 0], places)
        if (np.max(inverse**2, axis=1) > most_leverage * np.sum(inverse**2, axis=1)).any():
            return None
        predicted, everyone = (self._linearised(expected, at)[0] for at in (places, slice(None)))
        clusters = self.survey.clusters_of(self.rows)
        pooled = by_prediction(labels, predicted, everyone, places, clusters)
        small_sample = (len(places) - 1) / (len(places) - len(self.names))
        return pooled._replace(variances=small_sample * pooled.variances)

    def _linearised(self, outcome: Floats, places: Ints | slice) -> tuple[Linearised, Floats]:
        """Return the coefficients on some rows, and the matrix that gives them from the outcome."""
        fitted, sizes = self._fit(outcome, places)
        inverse = fitted.model.pinv_wexog / sizes[:, None]
        return Linearised(fitted.params / sizes, (inverse * fitted.wresid).T), inverse

    def _fit(self, outcome: Floats, places: Ints | slice, **errors: Any) -> tuple[Any, Floats]:
        """Fit columns of one size, since a pseudo-inverse drops tiny ones. Return the sizes too."""
        from statsmodels.regression.linear_model import WLS

        sizes, weights = np.abs(self.columns).max(axis=0), self.survey.weights[self.rows][places]
        model = WLS(outcome[places], self.columns[places] / sizes, weights, hasconst=False)
        return model.fit(**errors), sizes

    def _outcomes(self, draws: Floats) -> Floats:
        """Return the left side of the formula for its rows, with a column for each draw.

        A transform such as `scale` takes each draw's own mean and spread.
        """
        frame, outcomes = self.outcome.take(self.survey.with_values(draws[:, 0]), self.rows), []
        for values in draws[self.rows].T:
            with _reading(self.outcome.formula):
                matrix = self.outcome.parsed.get_model_matrix(
                    frame.assign(**{OUTCOME: values}), output="numpy", na_action="ignore"
                )
            if matrix.shape[1] != 1:
                raise InputError(
                    f"The formula has {matrix.shape[1]} outcomes. Give one number, such as "
                    "log(value) or I(1 * (value < 300))."
                )
            outcomes.append(np.asarray(matrix, float)[:, 0])
            if (bad := ~np.isfinite(outcomes[-1])).any():
                raise InputError(
                    f"The formula's outcome is no finite number in {count(int(bad.sum()), 'row')}, "
                    f"as where the value is {values[bad].min():.6g}. If values can be 0, write "
                    "log(value + 1), or use value itself."
                )
        return np.column_stack(outcomes)


def terms_of(formula: str, survey: Survey) -> Terms:
    """Return the terms of a formula's right side, which may be all that it has."""
    n_rows = len(survey.weights)
    _, rows, columns = _design(_sides(formula)[1], survey, np.ones(n_rows, bool))
    return _as_terms(rows, columns, n_rows)


def _design(right: "_Side", survey: Survey, wanted: Bools) -> tuple[list[str], Ints, Floats]:
    """Return the terms' names, the `wanted` rows that have every term, and the values there."""
    rows, dropped = np.flatnonzero(wanted & right.filled_rows(survey.frame)), set[int]()
    if not len(rows):
        raise InputError("No row has all of the formula's columns filled. Leave the emptiest out.")
    if right.reads_neighbours and len(rows) < len(wanted):
        raise InputError(
            "The formula reads neighbouring rows, but some rows are left out for an empty cell or "
            "a weight of 0. Add the lagged values to the table as a column."
        )
    with _reading(right.formula, f"The columns are {listing(survey.frame)}."):
        if OUTCOME in right.names:
            raise ValueError(f"{OUTCOME!r} belongs before the ~ alone")
        frame = right.take(survey.frame, rows)
        matrix = right.parsed.get_model_matrix(frame, output="sparse", drop_rows=dropped)
        names = list(matrix.model_spec.column_names)
    if not 0 < len(names) <= _MOST_TERMS:
        raise InputError(f"The formula has {len(names):,} columns. Give from 1 to {_MOST_TERMS:,}.")
    columns = matrix.toarray().astype(float)
    if (bad := ~np.isfinite(columns).all(axis=0)).any():
        raise InputError(f"The formula's {quote(names[bad.argmax()])} is infinite in some rows.")
    return names, np.delete(rows, list(dropped)), columns


def _as_terms(rows: Ints, columns: Floats, n_rows: int) -> Terms:
    """Return the columns for all rows, and one more that marks those that are left out."""
    every = np.full((n_rows, columns.shape[1]), np.nan)
    every[rows] = columns
    return Terms.of_factors(n_rows) + Terms.of_columns(np.hstack([every, np.isnan(every[:, :1])]))


def _dependent(columns: Floats) -> Ints:
    """Return the columns that the earlier ones add up to."""
    unit = columns / np.maximum(np.abs(columns).max(axis=0), 1e-300)
    left = np.abs(np.diag(np.linalg.qr(unit, "r")))
    return np.flatnonzero(left <= 1e-9 * np.linalg.norm(unit, axis=0))


def _sides(formula: str) -> tuple["_Side", "_Side"]:
    from formulaic import Formula

    with _reading(formula):
        parsed = Formula(formula)
        left, right = getattr(parsed, "lhs", ()), getattr(parsed, "rhs", parsed)
        return _Side(formula, left), _Side(formula, right)


class _Side:
    """One side of a formula. formulaic's `required_variables` misses the names in `scale(...)`."""

    def __init__(self, formula: str, parsed: Any) -> None:
        self.formula, self.parsed, self.reads_neighbours = formula, parsed, False
        self.names: set[str] = set()
        """Every name that the terms read, whether or not the table has it."""
        self._needed: set[str] = set()
        """Those whose empty cells some term does not provide for, as `age.fillna(0)` does."""
        for factor in (factor for term in parsed for factor in term.factors):
            nodes = list(ast.walk(_syntax_tree(factor)))
            calls = [node for node in nodes if isinstance(node, ast.Call)]
            names = set(filter(None, map(_column_name, nodes)))
            self.names |= names
            self._needed |= names - set(map(_column_provided_for, calls))
            self.reads_neighbours |= any(_function_name(call) in _OF_NEIGHBOURS for call in calls)

    def filled_rows(self, frame: Any) -> Bools:
        filled = np.ones(len(frame), bool)
        for name in self._needed.intersection(frame):
            filled &= frame[name].notna().to_numpy()
            if frame[name].dtype.kind == "O":  # A pandas frame's text is as the user gave it.
                filled &= ~frame[name].astype(str).str.strip().isin(["", *NO_CATEGORY]).to_numpy()
        return filled

    def take(self, frame: Any, rows: Ints) -> Any:
        """Return these rows of its columns, without the levels that only other rows have."""
        names = [name for name in frame if name in self.names]
        part = frame[names].iloc[rows].reset_index(drop=True)
        for name in self._needed.intersection(part.select_dtypes("category")):
            part[name] = part[name].cat.remove_unused_categories()
        return part


def _syntax_tree(factor: Any) -> ast.AST:
    if factor.eval_method.value == "python":
        return ast.parse(re.sub("`([^`]*)`", lambda name: f"Q({name[1]!r})", factor.expr).strip())
    is_column = factor.eval_method.value == "lookup"
    return ast.Name(factor.expr, ast.Load()) if is_column else ast.Constant(factor.expr)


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


@contextmanager
def _reading(formula: str, remedy: str = _EXAMPLE) -> Iterator[None]:
    """Report any error as one of the formula, which is the user's code and may raise anything."""
    if not isinstance(formula, str):
        raise InputError(f"The formula is a {type(formula).__name__}, not text. {_EXAMPLE}")
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        cause = str(error).split("\n")[0].rstrip(".")
        raise InputError(f"The formula {formula!r} can't be used: {cause}. {remedy}") from error
