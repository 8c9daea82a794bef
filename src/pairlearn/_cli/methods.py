"""From the options of `pairlearn fit` to a fitted estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pairlearn._data.answers.class_names import refuse_measurements
from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.one_sided import OneSided
from pairlearn._data.answers.similarities import Similarities
from pairlearn._estimators.base import Estimator
from pairlearn._estimators.cips import CIPSClassifier
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.rank_match import RankMatchRegressor
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._estimators.risk_approximation import RiskApproximationRegressor
from pairlearn._estimators.sd import SDClassifier
from pairlearn._estimators.target_transform import TargetTransformRegressor
from pairlearn._files.inputs import files as inputs
from pairlearn._fit.units import value_name
from pairlearn._utils.errors import InputError, count
from pairlearn.metrics import estimate_prior

_FOR_VALUES: dict[str, type[Any]] = {
    "auto": PairRegressor,
    "ra": RiskApproximationRegressor,
    "tt": TargetTransformRegressor,
    "rank": RankMatchRegressor,
}
_FOR_ONE_SIDE = {method: _FOR_VALUES[method] for method in ("ra", "tt")}
_FOR_CLASSES: dict[str, type[Any]] = {
    "auto": PairClassifier,
    "cips": CIPSClassifier,
    "sd": SDClassifier,
}


@dataclass(frozen=True)
class Request:
    """The options that choose and set up the estimator."""

    files: inputs.Inputs
    paths: tuple[Path, ...]
    method: str
    model: str
    device: str | None
    seed: int
    target: Path | None
    target_by: str | None
    row_weight: str | None
    labels: Path | None
    judge_validity: float | None
    classes: int | str | None
    majority: str | None
    minority: str | None
    prior: float | None
    weigh_judges: bool | str
    flip_probability: float | None
    embeddings: str | None
    image_embeddings: str | None
    judges: Path | None
    item_estimates: Path | None

    @property
    def pairs(self) -> Path:
        """One of the files of answers, which are all of one kind."""
        return self.paths[0]

    def fit(self, items: inputs.AnyItems, pairs: inputs.Answers) -> Estimator:
        with inputs.blaming(*self.paths):
            if isinstance(pairs, Similarities):
                fitted = self._fit_classes(items, pairs)
            else:
                fitted = self._fit_values(items, pairs)
        fitted.verbose = False
        return fitted

    def _fit_values(self, items: inputs.AnyItems, pairs: Comparisons | OneSided) -> Estimator:
        if isinstance(pairs, OneSided):
            estimator = self._estimator(
                _FOR_ONE_SIDE, f"has only the column '{pairs._role}', and not the other item"
            )
        else:
            estimator = self._estimator(_FOR_VALUES, "holds comparisons")
        self._refuse(f"{self.pairs} holds comparisons", "classes", "majority", "minority", "prior")
        settings = self._settings()
        if self.target is None:
            self._refuse("There is no --target", "target_by")
        target = self.files.target(self.target, self.target_by) if self.target else None
        if self.method != "auto":
            self._refuse(f"--method {self.method} learns from the answers alone", "labels")
            return estimator(target, **settings).fit(items.features, pairs)
        model = estimator(target, target_by=self.target_by, **settings)
        if self.judge_validity is not None:
            model.judge_validity = self.judge_validity
        labels = self.files.labels(self.labels, items, numeric=True) if self.labels else None
        known = labels and labels.by_row(labels.values())
        model.fit(items.features, pairs, known, self.row_weight)
        name = value_name(model._result.value_name, labels and labels.column)
        model._result = replace(model._result, value_name=name)
        return model

    def _fit_classes(self, items: inputs.AnyItems, pairs: Similarities) -> Estimator:
        estimator = self._estimator(_FOR_CLASSES, "holds similarities")
        self._refuse(f"{self.pairs} holds similarities", "target", "target_by", "judge_validity")
        labels = self.files.labels(self.labels, items, numeric=False) if self.labels else None
        names = labels.classes() if labels else []
        if labels:
            self._refuse("--labels names the classes", "majority", "minority")
        settings = self._settings() | {"majority": self.majority, "minority": self.minority}
        if not isinstance(self.classes, int):
            refuse_measurements(set(names), str(self.labels), "--classes")
        settings |= self._class_settings(len(set(names)), pairs)
        if self.method == "auto":
            known = labels and labels.by_row(names)
            return estimator(**settings).fit(items.features, pairs, known, self.row_weight)
        fitted = estimator(**settings).fit(items.features, pairs)
        return fitted.name_classes(items.features.take(labels.rows), names) if labels else fitted

    def _class_settings(self, n_names: int, pairs: Similarities) -> dict[str, Any]:
        named = f"{self.labels} names {count(n_names, 'class', 'classes')}"
        if isinstance(self.classes, int) and n_names > self.classes:
            raise InputError(f"{named}, but --classes is {self.classes}. Correct one of the two.")
        n_classes = self.classes or max(n_names, 2)
        if self.method == "auto":
            self._refuse("The method is not cips or sd", "prior")
            return {"n_classes": n_classes}
        if n_classes != 2:
            cause = f"--classes is {self.classes}" if self.classes else named
            raise InputError(f"{cause}, but --method {self.method} learns two. Leave --method out.")
        if self.method == "sd" and self.prior is None:
            larger = estimate_prior(pairs).value
            hint = f" The answers suggest {larger:.2f} or {1 - larger:.2f}."
            raise InputError(
                "--method sd needs --prior, the share of class 1 among the items."
                + (hint if 0.5 < larger < 1 else "")
            )
        return {"prior": self.prior}

    def _estimator(self, possible: Mapping[str, type[Any]], content: str) -> type[Any]:
        if self.method not in possible:
            *most, last = possible
            raise InputError(
                f"{self.pairs} {content}, so --method must be {', '.join(most)} or {last}; it is "
                f"{self.method}."
            )
        return possible[self.method]

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"random_state": self.seed, "verbose": True}
        models = {"embeddings": self.embeddings, "image_embeddings": self.image_embeddings}
        if self.model != "neural" and not any(models.values()):
            self._refuse("--model is not neural, and nothing is embedded", "device")
        if self.method == "auto":
            settings["device"] = self.device or "cpu"
            settings["flip_probability"] = self.flip_probability or 0.0
            return settings | {"model": self.model, "weigh_judges": self.weigh_judges, **models}
        self._refuse(
            f"--method {self.method} is not the default method",
            *models,
            "flip_probability",
            "judge_validity",
            "row_weight",
            "target_by",
            "judges",
            "item_estimates",
        )
        if self.weigh_judges is True:
            self._refuse(f"--method {self.method} is not the default method", "weigh_judges")
        if self.model not in ("auto", "linear"):
            self._refuse(f"--method {self.method} is a linear model", "model")
        return settings

    def _refuse(self, cause: str, *options: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(
                    f"{cause}, so --{option.replace('_', '-')} does not apply. Leave it out."
                )
