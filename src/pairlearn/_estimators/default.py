"""The default fit, from prepared data to its result, and what both default estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from os import PathLike, fspath
from typing import Any

from pairlearn._classes import fit as classes
from pairlearn._data.answers.labels import KnownLabels
from pairlearn._data.answers.pairs import Pairs
from pairlearn._data.encoders.base import Runtime
from pairlearn._data.encoders.encoder import as_columns
from pairlearn._data.tables.contacts import aliased
from pairlearn._data.tables.rows import Rows, take_weights, without_controls
from pairlearn._data.tables.source_table import SourceTable
from pairlearn._data.tables.table import Table
from pairlearn._data.targets.groups import Groups
from pairlearn._diagnostics import diagnosis
from pairlearn._diagnostics.chance import warn_if_no_skill
from pairlearn._estimators.base import Estimator, Fitted, is_auto
from pairlearn._estimators.result import FitResult
from pairlearn._judges.dawid_skene import turned_round
from pairlearn._score.block_penalties import with_penalties
from pairlearn._score.comparison_task import ComparisonTask
from pairlearn._score.cross_fit import Task
from pairlearn._score.fit_data import MODELS, FitData, Options, prepare
from pairlearn._score.learning import Learned, Posterior, learn
from pairlearn._score.network import Shape
from pairlearn._utils import checks
from pairlearn._utils.arrays import Floats
from pairlearn._utils.errors import InputError
from pairlearn._utils.extras import find_device, require_torch
from pairlearn._utils.progress import Progress, progress_display
from pairlearn._utils.warnings import Private, warn
from pairlearn._values import fit as values
from pairlearn._values.picks import Picks


@dataclass(frozen=True)
class Fit(Learned[Posterior]):
    """A whole default fit. An estimator keeps only `result` and `estimates`."""

    result: FitResult[Any]
    estimates: Table
    values: "values.ValueFit | None"
    """For comparisons: what each step found."""


def fit_default(data: FitData, task: Task, options: Options) -> Fit[Any]:
    """Learn the score, finish it as values or as classes, and diagnose it."""
    fit: values.ValueFit | classes.ClassFit
    result: FitResult[Any]
    if isinstance(task, ComparisonTask):
        fit = values.fit_values(data, task, options)
        options.progress("Checking the fit", 0.96)
        summary, diagnostics, importances = diagnosis.of_values(fit)
        result = FitResult(
            data.encoder, fit.score, fit.link, {}, groups=fit.groups, effects=fit.effects
        )
        result = replace(result, picks=Picks.of(fit))
    else:
        fit = classes.finish(learn(data, task, options, classes.infer), options)
        options.progress("Checking the fit", 0.96)
        summary, diagnostics, importances = diagnosis.of_classes(fit)
        result = FitResult(data.encoder, fit.score, fit.classes, {})

    warn_if_no_skill(summary, diagnostics)
    _warn_of_judges(fit, options)
    summary |= {
        "judges_weighed": fit.answers.weighed,
        "n_turned_round": len(fit.answers.turned),
        "tastes_differ": fit.tastes_differ,
    }
    result = replace(result, diagnostics=diagnostics, importances=importances)
    return Fit(
        **{field.name: getattr(fit, field.name) for field in fields(Learned)},
        result=replace(result, summary=summary, judges=fit.judges),
        estimates=fit.estimates,
        values=fit if isinstance(fit, values.ValueFit) else None,
    )


def _warn_of_judges(fit: Learned[Any], options: Options) -> None:
    """Say so if the judges were counted in a way that the user may not expect."""
    if fit.tastes_differ and options.weigh_judges is None:
        text = (
            "The judges differ in taste, so every answer counts as it was given, and the model is "
            "their average. To weigh them anyway, give weigh_judges=True (--weigh-judges)."
        )
        if isinstance(fit, values.ValueFit):
            text += " pairlearn leaderboard --segments auto shows the camps."
        warn("tastes_differ", text)
    if turned := fit.answers.turned:
        warn(
            "turned_round",
            "{judges} To count every answer as it was given, give weigh_judges=False "
            "(--no-weigh-judges).",
            judges=Private(turned_round(turned), turned_round(aliased(turned))),
        )


class DefaultEstimator(Estimator):
    """Checks the parameters that `PairRegressor` and `PairClassifier` have in common."""

    model: str
    embeddings: str | PathLike[str] | None
    image_embeddings: str | PathLike[str] | None
    weigh_judges: bool | str
    n_folds: int | str
    flip_probability: float
    hidden_layers: Any
    device: Any

    judges_: Fitted[Table] = Fitted(lambda result: result.judges)
    item_estimates_: Table
    """It is about the fit's rows, so it stays beside the result."""

    @contextmanager
    def _prepared(
        self,
        X: Any,
        pairs: Pairs,
        known: KnownLabels | None,
        sample_weight: Any,
        whole: bool = False,
    ) -> Iterator[tuple[FitData, Options]]:
        """Check the parameters and the data, and hold the threads and the progress bar."""
        with self._threads(), progress_display(self.verbose) as progress:
            options = self._options(progress, whole)
            rows, weights = take_weights(self._features(X, pairs), sample_weight)
            rows = without_controls(rows, pairs._controls)
            data = prepare(rows, pairs, known, options, weights, self._groups(rows, weights))
            yield with_penalties(data, self._flip, options), options

    def _keep_fit(self, fit: Fit[Any]) -> Fit[Any]:
        self._keep(fit.result)
        self.item_estimates_ = fit.estimates
        return fit

    def _options(self, progress: Progress, whole: bool) -> Options:
        model, penalty = checks.choice(self.model, "model", MODELS), self._given_penalty()
        if model in ("neural", "scores") and penalty is not None:
            warn(
                "unused_penalty",
                f"The penalty is that of a linear model, so model={model!r} does not use it.",
            )
        return Options(
            model=model,
            penalty=penalty,
            n_folds=self._given_folds(),
            network=self._network(),
            runtime=self._runtime(),
            seed=int(checks.generator(self.random_state).integers(2**31)),
            progress=progress,
            whole=whole,
            weigh_judges=self._given_weighing(),
        )

    def _features(self, X: Any, pairs: Pairs) -> Rows:
        """Return the rows of `X`, which may be another model's scores, or None for no columns."""
        if self.model != "scores":
            return self._rows_for(SourceTable({}, pairs.n_items, "X") if X is None else X, pairs)
        if X is None:
            raise InputError("The scores are None. Give the other model's score for each item.")
        return self._rows_for(as_columns(X), pairs)

    def _runtime(self) -> Runtime:
        models = {name: getattr(self, name) for name in ("embeddings", "image_embeddings")}
        for name, model in models.items():
            if not isinstance(model, str | PathLike | None):
                raise InputError(f"{name} is {model!r}. Give a model's name or folder.")
        locations = {name: fspath(model) for name, model in models.items() if model}
        return Runtime(**locations, device=str(self.device), verbose=bool(self.verbose))

    @property
    def _ready(self) -> FitResult[Any]:
        encoder = self._result.encoder
        if not encoder.pretrained:
            return self._result
        return replace(self._result, encoder=encoder.with_runtime(self._runtime()))

    def _groups(self, rows: Rows, weights: Floats | None) -> Groups | None:
        """Return the groups, if each has a target of its own."""
        return None

    def _network(self) -> Shape | None:
        if self.model != "neural":
            return None
        require_torch()
        return Shape.checked(self.hidden_layers, find_device(self.device))

    @property
    def _flip(self) -> float:
        return checks.flip_probability(self.flip_probability, "flip_probability")

    def _given_weighing(self) -> bool | None:
        """Return whether to weigh the judges, or None for "auto"."""
        if isinstance(self.weigh_judges, str) and self.weigh_judges == "auto":
            return None
        return checks.flag(self.weigh_judges, "weigh_judges", "or 'auto'")

    def _given_folds(self) -> int | None:
        """Return the number of folds, or None for "auto"."""
        if is_auto(self.n_folds, "n_folds"):
            return None
        if (n_folds := checks.whole_number(self.n_folds, "n_folds", 0)) == 1:
            raise InputError("n_folds is 1, which leaves a fold nothing to learn from. Give 2.")
        if not n_folds and (self.model != "linear" or self._given_penalty() is None):
            raise InputError(
                "With n_folds=0 no answer is held out, so nothing can be chosen. Set "
                "model='linear', and give a number as the penalty."
            )
        return n_folds
