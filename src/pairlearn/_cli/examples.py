"""The demo's two examples. They go through the same files and commands as a user's data."""

import shlex
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.datasets import load_diabetes, load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from pairlearn._cli import example_data
from pairlearn._cli.fit import fit
from pairlearn._data.answers.comparisons import Comparisons
from pairlearn._data.answers.similarities import Similarities
from pairlearn._estimators.saving import load
from pairlearn._io.files import Inputs
from pairlearn._io.output import write_whole
from pairlearn._io.writers import table_bytes
from pairlearn._score.assessment import coverage, value_errors
from pairlearn._utils.errors import InputError

_MARK = "README.txt"
_NOTE = b"""Written by `pairlearn demo`, which replaces these files when it runs again.

diabetes/  Efron, Hastie, Johnstone and Tibshirani's table, as bundled with scikit-learn
digits/    Alpaydin and Kaynak's handwritten digits, as bundled with scikit-learn
survey/    A simulated survey of wages, for pairlearn analyze. truth.csv has every wage
arena/     Simulated battles between language models, for pairlearn leaderboard
flats/     Simulated flats with no answers yet, for pairlearn collect. truth.csv has every rent

items.csv, pairs.csv, and target.csv or labels.csv are what the fit reads. The pairs are
simulated from the true values. new_items.csv and truth.csv are held out from it.
report.html says how far to trust the model.
"""
_SIMULATED = {
    "survey": example_data.write_survey,
    "arena": example_data.write_battles,
    "flats": example_data.write_flats,
}


class _Example:
    """A bundled table, split 80/20 and written as tidy files."""

    def __init__(self, folder: Path, data: Any, name: str) -> None:
        self.folder, self.X, self.y = folder, data.data, data.target
        self.ids = np.array([f"{name[0]}{row:04d}" for row in range(len(self.y))])
        self.train, self.test = map(
            np.sort, train_test_split(np.arange(len(self.y)), test_size=0.2, random_state=0)
        )
        folder.mkdir(parents=True, exist_ok=True)
        for file, rows in (("items", self.train), ("new_items", self.test)):
            features = dict(zip(data.feature_names, self.X[rows].T, strict=True))
            self.write(file, {"id": self.ids[rows], **features})
        self.write("truth", {"id": self.ids[self.test], name: self.y[self.test]})

    def write(self, name: str, columns: dict[str, Any]) -> None:
        write_whole(self.folder / f"{name}.csv", table_bytes(columns))

    def write_pairs(self, pairs: Comparisons | Similarities, **answer: Any) -> None:
        ids = self.ids[self.train]
        self.write("pairs", {"first": ids[pairs.first], "second": ids[pairs.second], **answer})

    def fit(self, option: str) -> tuple[Any, Any]:
        """Run `pairlearn fit` on the files, and return the model and the held-out items."""
        items, pairs, extra = (
            str(self.folder / f"{name}.csv") for name in ("items", "pairs", option)
        )
        model = self.folder / f"{self.folder.name}.model"
        arguments = [items, pairs, f"--{option}", extra, "-o", str(model)]
        arguments += ["--report", str(self.folder / "report.html")]
        click.echo(f"$ pairlearn fit {shlex.join(arguments)}")
        fit.main(arguments, standalone_mode=False)
        return load(model), Inputs().items(self.folder / "new_items.csv").features


def run(folder: Path) -> None:
    _claim(folder)
    _diabetes(folder / "diabetes")
    _digits(folder / "digits")
    commands = [write(folder / name) for name, write in _SIMULATED.items()]
    model, items = folder / "diabetes" / "diabetes.model", folder / "diabetes" / "new_items.csv"
    click.echo(f"The files are in {folder}. Open {model.with_name('report.html')}, or try:")
    click.echo(f"  pairlearn predict {shlex.join([str(model), str(items)])} --interval 0.9")
    for command in commands:
        click.echo(f"  {command}")


def _claim(folder: Path) -> None:
    """Mark the folder as the demo's, unless that would put someone's own files at risk."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder to --out.")
    mark = folder / _MARK
    ours = mark.is_file() and mark.read_bytes().startswith(_NOTE[:27])
    for name in (_MARK, "diabetes", "digits", *_SIMULATED):
        if (folder / name).exists() and not ours:
            raise InputError(
                f"{folder / name} is not the demo's own. Give another folder to --out."
            )
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(mark, _NOTE)


def _diabetes(folder: Path) -> None:
    click.echo("Diabetes: predict the disease's progression from 5,000 simulated comparisons\n")
    example = _Example(folder, load_diabetes(scaled=False), "progression")
    X, y, train, test = example.X, example.y, example.train, example.test
    pairs = Comparisons.simulate(y[train], 5_000, random_state=0)
    winner = np.array(["second", "tie", "first"])[(2 * pairs.outcome).astype(int)]
    example.write_pairs(pairs, winner=winner)
    example.write("target", {"progression": np.random.default_rng(0).permutation(y[train])})
    model, new = example.fit("target")
    errors = value_errors(y[test], model.predict(new))
    covered = coverage(y[test], model.predict_interval(new))
    rivals = {
        f"linear regression, from {len(train):,} labels": (
            LinearRegression().fit(X[train], y[train]).predict(X[test])
        ),
        "always the mean": y[train].mean(),
    }
    results = {"pairlearn, from pairs and no label": errors["rmse"]}
    results |= {name: np.mean((guess - y[test]) ** 2) ** 0.5 for name, guess in rivals.items()}
    _show(f"Root mean squared error on {len(test)} new patients", results, ".1f")
    click.echo(f"The 90% intervals hold {covered:.0%} of the true values.\n")


def _digits(folder: Path) -> None:
    click.echo("Digits: recognise ten digits from 10,000 simulated same/different answers\n")
    example = _Example(folder, load_digits(), "digit")
    X, y, train, test = example.X, example.y, example.train, example.test
    pairs = Similarities.simulate(y[train], 10_000, random_state=0)
    example.write_pairs(pairs, same=np.where(pairs.same, "yes", "no"))
    named = np.concatenate([train[y[train] == digit][:3] for digit in range(10)])
    example.write("labels", {"id": example.ids[named], "digit": y[named]})
    model, new = example.fit("labels")
    rival = HistGradientBoostingClassifier(random_state=0).fit(X[train], y[train])
    results = {
        f"pairlearn, from pairs and {len(named)} labels": np.mean(
            model.predict(new) != y[test].astype(str)
        ),
        f"boosted trees, from {len(train):,} labels": np.mean(rival.predict(X[test]) != y[test]),
    }
    _show(f"Error on {len(test)} new images", results, ".1%")
    click.echo()


def _show(title: str, results: dict[str, Any], style: str) -> None:
    click.echo(f"\n{title}")
    for name, value in results.items():
        click.echo(f"  {name:<40}{value:>6{style}}")
