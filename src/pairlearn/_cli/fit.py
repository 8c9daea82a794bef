"""`pairlearn fit`.

From the options of `pairlearn fit` to a fitted estimator.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pairlearn._cli import options, terminal
from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.labels import refuse_measurements
from pairlearn._data.answers.one_sided import OneSided
from pairlearn._data.answers.similarities import Similarities
from pairlearn._diagnostics.advice import value_name
from pairlearn._estimators.base import Estimator
from pairlearn._estimators.classifier import PairClassifier
from pairlearn._estimators.regressor import PairRegressor
from pairlearn._io import files as inputs
from pairlearn._papers.cips import CIPSClassifier
from pairlearn._papers.rank_match import RankMatchRegressor
from pairlearn._papers.risk_approximation import RiskApproximationRegressor
from pairlearn._papers.sd import SDClassifier
from pairlearn._papers.target_transform import TargetTransformRegressor
from pairlearn._utils.errors import InputError, count
from pairlearn._utils.warnings import naming_items, recording
from pairlearn.metrics import estimate_prior

if TYPE_CHECKING:
    from pairlearn._io.files import Inputs


@click.command(short_help="Learn a model from items and answers about pairs.")
@options.items_and_pairs
@options.file(
    "--target",
    help="For comparisons: the distribution of the values, as a column of them, or as "
    "lower,upper,count, or as quantile,value. Without it, --labels give the scale; with neither, "
    "the model predicts percentiles.",
)
@options.target_by
@options.row_weight
@options.file(
    "--labels",
    help="The id and true value, or class, of a few items. They name classes. 20 or more random "
    "ones check the judges, and correct them.",
)
@options.judge_validity
@options.control
@click.option(
    "--classes",
    callback=options.count_or_auto,
    metavar="K|auto",
    help="The number of classes.  [default: as many as --labels names, or 2]",
)
@click.option("--majority", metavar="NAME", help="Of two classes, the name of the larger.")
@click.option("--minority", metavar="NAME", help="Of two classes, the name of the smaller.")
@options.features
@options.weigh_judges
@options.flip_probability
@click.option(
    "--method",
    type=click.Choice(["auto", "ra", "tt", "rank", "cips", "sd"]),
    default="auto",
    show_default=True,
    help="A published linear method in place of the default: ra, tt or rank for comparisons "
    "(Xu et al. 2019), and cips or sd for similarities (Bao et al. 2022).",
)
@click.option(
    "--prior",
    type=options.FRACTION,
    metavar="P",
    help="The share of class 1 among the items. sd needs it, and cips takes its sign from it.",
)
@click.option(
    "--model",
    type=click.Choice(["auto", "linear", "trees", "neural", "scores"]),
    default="auto",
    show_default=True,
    help="neural needs the extra torch. With scores, ITEMS holds the scores of another model, "
    "which are only calibrated.",
)
@options.table("--judges", help="Write each judge's verdict, reliability and bias.")
@options.table(
    "--item-estimates",
    help="Write each item's value or class, from its features and its own answers.",
)
@options.file("--report", help="Write an HTML page on how far to trust the model.")
@options.seed
@options.file("-o", "--output", required=True, metavar="MODEL", help="The model file.")
@options.reading(answers=True)
@options.pretrained(fitted=False)
def fit(
    files: "Inputs",
    pretrained: dict[str, Any],
    paths: tuple[Path, ...],
    id_column: str | None,
    ignore: tuple[str, ...],
    categorical: tuple[str, ...],
    control: tuple[str, ...],
    report: Path | None,
    output: Path,
    **choices: Any,
) -> None:
    """Learn a model from a table of ITEMS and one or more tables of answers about PAIRS.

    ITEMS has an id column, and features. Leave it out if PAIRS holds the features, as in
    age_a,age_b, or if there are none. The columns of PAIRS decide the task:

    \b
      first,second,winner  or  winner,loser    predict a value
      first,second,same                        predict a class

    Rows with no answer yet are left out. PAIRS may also have the columns weight and judge. Of
    several files, or those in a folder, each with no judge is a judge of its own. Where only one
    side of each comparison was seen, PAIRS has just the column winner, or loser, for --method ra
    or tt.

    The usual exports are read too: other names, a column for each judge, a row for each item,
    counts, grades, ranked lists, best and worst, matrices, Qualtrics, crowd platforms, PrefLib and
    record linkage. A file is CSV, TSV, xlsx, Parquet, JSON, Stata or SPSS, and may be gzipped; - is
    standard input. The summary says how each was read. ITEMS may be larger than memory, as CSV,
    Parquet or a folder of either. It may also be a folder of photos, whose file names are the ids.
    """
    from pairlearn._cli.results import estimates, ids_of
    from pairlearn._estimators.saving import model_bytes
    from pairlearn._io.output import check_destinations
    from pairlearn._io.pairs import items_and_pairs
    from pairlearn._io.writers import table_stream
    from pairlearn._report import page
    from pairlearn._report.summary import describe

    request = FitOptions(files, paths[1:] or paths, **pretrained, **choices)
    if control and request.method != "auto":
        raise InputError(f"--method {request.method} has no controls. Leave --control out.")
    files.choose(controls=control)
    outputs = output, request.judges, request.item_estimates, report
    check_destinations(outputs, [*paths, request.target, request.labels])
    with recording():  # The model keeps the warnings about the files too.
        items, pairs = items_and_pairs(files, paths, id_column, ignore, categorical)
        with naming_items(lambda row: ids_of(items, [row])[0]):
            fitted: Any = request.fit(items, pairs)
    contents: dict[Path, Iterable[bytes]] = {output: [model_bytes(fitted)]}
    if request.judges:
        contents[request.judges] = table_stream([fitted.judges_], request.judges)
    if request.item_estimates:
        parts = estimates(fitted._result, fitted.item_estimates_, items)
        contents[request.item_estimates] = table_stream(parts, request.item_estimates)
    if report:
        contents[report] = [page.encoded(page.report(fitted))]
    terminal.write(contents)
    terminal.say(
        f"{terminal.table(files.account)}\n{describe(fitted)}\nSaved the model to {output}.",
        err=True,
    )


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
class FitOptions:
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
