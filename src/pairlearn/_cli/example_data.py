"""The demo's examples, which go through the same files and commands as a user's data.

Two of scikit-learn's tables get simulated pairs, and are fitted. A survey of wages, battles between
language models, two checkpoints' replies, pupils' essays and a list of flats are wholly simulated,
and are left for the user to try.
"""

import io
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy.special import expit
from sklearn.datasets import load_diabetes, load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from pairlearn import Comparisons, Similarities, evaluate, load, read_items
from pairlearn._cli.fit import fit
from pairlearn._io.output import Work, write_whole
from pairlearn._io.writers import table_bytes
from pairlearn._utils.errors import InputError

_MARK = "README.txt"
_NOTE = b"""Written by `pairlearn demo`, which replaces these files when it runs again.

diabetes/  Efron, Hastie, Johnstone and Tibshirani's table, as bundled with scikit-learn
digits/    Alpaydin and Kaynak's handwritten digits, as bundled with scikit-learn
survey/    A simulated survey of wages, for pairlearn analyze. truth.csv has every wage
arena/     Simulated battles between language models, for pairlearn leaderboard
replies/   Simulated replies of two checkpoints, for pairlearn ask. model.csv and human.csv have
           simulated verdicts on them, for pairlearn leaderboard --trust
essays/    Simulated pupils' answers, for pairlearn collect. answers.csv has simulated teachers'
           comparisons, and anchors.csv last year's marks, for pairlearn leaderboard --anchors
flats/     Simulated flats with no answers yet, for pairlearn collect. truth.csv has every rent

items.csv, pairs.csv, and target.csv or labels.csv are what the fit reads. The pairs are
simulated from the true values. new_items.csv and truth.csv are held out from it.
report.html says how far to trust the model.
"""

QUESTION = "Which flat would cost more to rent?"
_PLACES = {"City centre": 0.3, "By the park": 0.15, "Suburb": -0.1, "By the ring road": -0.3}
_SENTENCES = (
    {
        "Newly renovated, with oak floors.": 0.15,
        "Clean and in good repair.": 0.0,
        "The kitchen and bathroom are dated.": -0.1,
        "Needs work, and has some damp.": -0.25,
    },
    {
        "A roof terrace looks over the town.": 0.15,
        "A balcony gets the evening sun.": 0.06,
        "The windows face a quiet yard.": 0.0,
        "It is in the basement, with little daylight.": -0.2,
    },
    {
        "Comes with a garage.": 0.07,
        "Two minutes from the station.": 0.05,
        "Shops are a short walk away.": 0.0,
        "The last bus leaves at eight.": -0.07,
    },
)
"""Each with its effect on the logarithm of the rent."""
_N_ITEMS, _N_NEW = 60, 10

_MODELS = {
    "large-brief": (1.2, 250),
    "large-wordy": (0.6, 900),
    "medium-brief": (0.2, 300),
    "medium-wordy": (-0.3, 1_000),
    "small-brief": (-0.6, 250),
    "small-wordy": (-1.1, 800),
}
"""Each one's quality, and the usual length of its replies."""
_N_PROMPTS, _N_BATTLES = 120, 3_000
_PADDING = (
    "I worked it out one digit at a time.",
    "That is a good question to practise on.",
    "Do ask if you would like to see the steps.",
)

_EXPLANATIONS = (
    (
        "The seasons just change.",
        "We are nearer the Sun in summer.",
        "The Earth is tilted.",
        "The Earth's axis is tilted, and points one way all through its orbit.",
    ),
    (
        "Winter is cold because of the snow.",
        "The Sun is stronger in summer.",
        "In summer our half leans towards the Sun.",
        "When our half leans sunwards, light lands steeply and heats a smaller area.",
    ),
    (
        "I like summer best.",
        "It gets dark early in winter.",
        "The days are longer in summer too.",
        "Longer days also give the ground more time to warm up.",
    ),
    (
        "It is the same everywhere.",
        "Some countries are always hot.",
        "Australia has summer in December.",
        "The south leans away meanwhile, so its seasons are the opposite of ours.",
    ),
)
"""The four sentences of an essay on why there are seasons, each from worst to best."""

_REGIONS = np.array(["North", "East", "South", "West"])
_SHARES, _PREMIUMS = np.array([0.4, 0.3, 0.2, 0.1]), np.array([0, 0.1, -0.2, -0.05])
_EDGES = [200, 300, 400, 500, 650, 800, 1_000, 1_500]
_N_AREAS, _A_SAMPLE, _N_PAIRS, _N_LABELS = 100, 20, 4_000, 200
FORMULA = "log(value) ~ education + experience + region"


def run(folder: Path) -> None:
    """Fit the two tables, write the other files, and say what to try next."""
    _claim(folder)
    _diabetes(folder / "diabetes")
    _digits(folder / "digits")
    commands = [
        write_survey(folder / "survey"),
        write_battles(folder / "arena"),
        write_replies(folder / "replies"),
        write_essays(folder / "essays"),
        write_flats(folder / "flats"),
    ]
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
    for name in (_MARK, "diabetes", "digits", "survey", "arena", "replies", "essays", "flats"):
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
    example.write_pairs(pairs, winner=_winners(pairs))
    example.write("target", {"progression": np.random.default_rng(0).permutation(y[train])})
    model, new = example.fit("target")
    figures = evaluate(model, new, truth=y[test])
    rivals = {
        f"linear regression, from {len(train):,} labels": (
            LinearRegression().fit(X[train], y[train]).predict(X[test])
        ),
        "always the mean": y[train].mean(),
    }
    results = {"pairlearn, from pairs and no label": figures["rmse"]}
    results |= {name: np.mean((guess - y[test]) ** 2) ** 0.5 for name, guess in rivals.items()}
    _show(f"Root mean squared error on {len(test)} new patients", results, ".1f")
    click.echo(f"The 90% intervals hold {figures['coverage_90']:.0%} of the true values.\n")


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
    error = evaluate(model, new, truth=y[test])["error"]
    results = {
        f"pairlearn, from pairs and {len(named)} labels": error,
        f"boosted trees, from {len(train):,} labels": np.mean(rival.predict(X[test]) != y[test]),
    }
    _show(f"Error on {len(test)} new images", results, ".1%")
    click.echo()


class _Example:
    """A bundled table, split 80/20 and written as tidy files."""

    def __init__(self, folder: Path, data: Any, name: str) -> None:
        self.folder, self.X, self.y = folder, data.data, data.target
        self.ids = np.array([f"{name[0]}{row:04d}" for row in range(len(self.y))])
        self.train, self.test = map(
            np.sort, train_test_split(np.arange(len(self.y)), test_size=0.2, random_state=0)
        )
        for file, rows in (("items", self.train), ("new_items", self.test)):
            features = dict(zip(data.feature_names, self.X[rows].T, strict=True))
            self.write(file, {"id": self.ids[rows], **features})
        self.write("truth", {"id": self.ids[self.test], name: self.y[self.test]})

    def write(self, name: str, columns: dict[str, Any]) -> None:
        _write_tables(self.folder, **{name: columns})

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
        return load(model), read_items(self.folder / "new_items.csv")


def _show(title: str, results: dict[str, Any], style: str) -> None:
    click.echo(f"\n{title}")
    for name, value in results.items():
        click.echo(f"  {name:<40}{value:>6{style}}")


def write_survey(folder: Path) -> str:
    """Write a stratified sample and published brackets, and return a command that analyses them."""
    rng = np.random.default_rng(0)
    area = np.arange(_N_AREAS).repeat(_A_SAMPLE)
    region = area % len(_REGIONS)
    people, wages = _workers(region, rng.normal(0, 0.1, _N_AREAS)[area], rng)
    people = {"id": 1 + np.arange(len(area)), "area": 1 + area, **people}
    people["weight"] = 2_000 * _SHARES[region]
    everyone = rng.choice(len(_REGIONS), 200_000, p=_SHARES)
    population = _workers(everyone, rng.normal(0, 0.1, len(everyone)), rng)[1]
    counts = np.histogram(population, [0, *_EDGES, np.inf])[0]
    names = map("${:,} to ${:,}".format, _EDGES, np.subtract(_EDGES[1:], 1))
    pairs = Comparisons.simulate(wages, _N_PAIRS, random_state=rng)
    labelled = np.sort(rng.choice(len(wages), _N_LABELS, replace=False))
    tables = {
        "people": people,
        "pairs": {
            "first": pairs.first + 1,
            "second": pairs.second + 1,
            "winner": _winners(pairs),
        },
        "brackets": {
            "weekly wage": [f"Under ${_EDGES[0]}", *names, f"${_EDGES[-1]:,} or more"],
            "percent": np.round(100 * counts / counts.sum(), 1),
        },
        "labels": {"id": labelled + 1, "wage": wages[labelled]},
        "truth": {"id": people["id"], "wage": wages},
    }
    _write_tables(folder, **tables)
    if find_spec("pandas"):  # It comes with the extra that reads Stata files.
        _write_stata(people | {"region": 1 + region}, folder / "people.dta")
    files = [str(folder / f"{name}.csv") for name in ("people", "pairs", "brackets")]
    options = ["--row-weight", "weight", "--cluster", "area", "--formula", FORMULA]
    return shlex.join(["pairlearn", "analyze", *files[:2], "--target", files[2], *options])


def _workers(region: Any, of_area: Any, rng: np.random.Generator) -> tuple[dict[str, Any], Any]:
    education = 8 + rng.binomial(10, 0.5, len(region))
    experience = rng.integers(41, size=len(region))
    logs = 4.9 + 0.08 * education + 0.015 * experience + _PREMIUMS[region] + of_area
    wages = np.exp(logs + rng.normal(0, 0.45, len(region))).round()
    return {"region": _REGIONS[region], "education": education, "experience": experience}, wages


def _write_stata(people: dict[str, Any], path: Path) -> None:
    import pandas as pd

    labels = {"region": dict(enumerate(_REGIONS.tolist(), 1))}
    pd.DataFrame(people).to_stata(file := io.BytesIO(), write_index=False, value_labels=labels)
    write_whole(path, file.getvalue(), [Work.FILLED_IN])  # Its date sets it apart from the last.


def write_battles(folder: Path) -> str:
    """Write battles before judges who like long replies, and return a command that ranks them."""
    rng, names = np.random.default_rng(0), np.array(list(_MODELS))
    quality, usual = np.array(list(_MODELS.values())).T
    shape = _N_PROMPTS, len(names)
    lengths = np.rint(usual * rng.lognormal(0, 0.4, shape)).astype(int)
    appeal = quality + rng.normal(0, 0.5, shape) + 0.8 * np.log(lengths)
    prompt, a = (rng.integers(size, size=_N_BATTLES) for size in shape)
    b = (a + rng.integers(1, len(names), _N_BATTLES)) % len(names)
    chance, lot = expit(appeal[prompt, a] - appeal[prompt, b]), rng.random(_N_BATTLES)
    winner = np.where(np.abs(lot - chance) < 0.05, 2, lot > chance)
    columns = {
        "model_a": names[a],
        "model_b": names[b],
        "winner": np.array(["model_a", "model_b", "tie"])[winner],
        "prompt": 1 + prompt,
        "category": np.array(["code", "writing"])[prompt % 2],
        "length_a": lengths[prompt, a],
        "length_b": lengths[prompt, b],
    }
    _write_tables(folder, battles=columns)
    path = folder / "battles.csv"
    return f"pairlearn leaderboard {shlex.quote(str(path))} --cluster prompt --control length"


def write_replies(folder: Path, n_battles: int = 400, n_trusted: int = 150) -> str:
    """Write two checkpoints' sums, and return a command that says which is better.

    The new one is right more often, but the simulated model likes the old one's long replies.
    """
    rng, shape = np.random.default_rng(0), (2, n_battles)
    a, b = np.divmod(rng.choice(89 * 89, n_battles, replace=False), 89) + np.array(11)
    adds, is_right = rng.random(n_battles) < 0.5, rng.random(shape) < [[0.5], [0.9]]
    sums = [f"{x} {'+' if plus else '*'} {y}" for x, y, plus in zip(a, b, adds, strict=True)]
    results = np.where(adds, a + b, a * b) + ~is_right * rng.integers(1, 10, shape)
    replies = [
        [" ".join([f"{s} is {r}.", *_PADDING[:n]]) for s, r, n in zip(sums, *side, strict=True)]
        for side in zip(results, rng.binomial(len(_PADDING), [[0.7], [0.25]], shape), strict=True)
    ]
    a_side = rng.integers(2, size=n_battles)
    sides = np.stack([a_side, 1 - a_side])
    texts, is_right = (np.take_along_axis(np.array(x), sides, 0) for x in (replies, is_right))
    battles = {
        "battle": 1 + np.arange(n_battles),
        "category": np.where(adds, "sums", "products"),
        "prompt": np.array([f"What is {text}?" for text in sums]),
        "model_a": np.array(["old", "new"])[sides[0]],
        "model_b": np.array(["old", "new"])[sides[1]],
        "response_a": texts[0],
        "response_b": texts[1],
    }
    longer = np.log(np.divide(*np.char.str_len(texts)))

    def judged(liking: float) -> dict[str, Any]:
        lead = (
            4.0 * is_right[0] - 4.0 * is_right[1] + liking * longer + rng.logistic(size=n_battles)
        )
        return battles | {"winner": np.select([lead > 1, lead < -1], ["model_a", "model_b"], "tie")}

    sample = np.sort(rng.choice(n_battles, n_trusted, replace=False))
    human = {name: column[sample] for name, column in judged(0.0).items()}
    _write_tables(folder, replies=battles, model=judged(2.0), human=human)
    files = [str(folder / f"{name}.csv") for name in ("human", "model")]
    options = ["--trust", "human", "--baseline", "old", "--require", "new=0.5"]
    return shlex.join(["pairlearn", "leaderboard", *files, *options])


def write_essays(folder: Path, n_new: int = 60, n_anchors: int = 20, n_pairs: int = 800) -> str:
    """Write simulated essays of two years and their comparisons. Return a command to mark them."""
    rng, n = np.random.default_rng(0), n_new + n_anchors
    ability = np.append(rng.normal(0.3, 1, n_new), np.linspace(-1.8, 1.8, n_anchors))
    levels = np.clip(np.rint(1.5 + 0.6 * ability + rng.normal(0, 0.7, (4, n))), 0, 3).astype(int)
    sentences = (
        np.array(choices)[level] for choices, level in zip(_EXPLANATIONS, levels, strict=True)
    )
    texts = [" ".join(essay) for essay in zip(*sentences, strict=True)]
    marks = 14 + 6 * levels.sum(axis=0) + rng.integers(-2, 3, n)
    ids = np.array(
        [f"pupil{k + 1:02d}" if k < n_new else f"old{k - n_new + 1:02d}" for k in range(n)]
    )
    pairs = Comparisons.simulate(marks, n_pairs, noise=0.8, random_state=rng)
    answers = {
        "judge": [f"teacher{k + 1}" for k in rng.integers(8, size=n_pairs)],
        "first": ids[pairs.first],
        "second": ids[pairs.second],
        "winner": _winners(pairs),
    }
    _write_tables(
        folder,
        items={"id": ids, "essay": texts},
        answers=answers,
        anchors={"name": ids[n_new:], "mark": marks[n_new:]},
        grades={"grade": list("ABCD"), "lowest": [70, 55, 40, 0]},
    )
    words = ["pairlearn", "leaderboard", str(folder / "answers.csv")]
    for name in ("anchors", "grades"):
        words += [f"--{name}", str(folder / f"{name}.csv")]
    return shlex.join([*words, "--report", str(folder / "marks.html")])


def write_flats(folder: Path) -> str:
    """Write simulated flats, and return a command that serves the page for judges."""
    rng, n_rows = np.random.default_rng(0), _N_ITEMS + _N_NEW
    rooms = rng.integers(1, 6, n_rows)
    area = np.rint((14 + 19 * rooms) * rng.lognormal(0, 0.15, n_rows)).astype(int)
    log_rent, words = 3.9 + 0.7 * np.log(area) + rng.normal(0, 0.08, n_rows), []
    for effects in (_PLACES, *_SENTENCES):
        words.append(drawn := rng.choice(list(effects), n_rows))
        log_rent += [effects[word] for word in drawn]
    ids, rent = np.array([f"flat{k + 1:02d}" for k in range(n_rows)]), np.exp(log_rent).round(-1)
    about = np.array([" ".join(sentences) for sentences in zip(*words[1:], strict=True)])
    flats = {"id": ids, "place": words[0], "rooms": rooms, "square metres": area, "about": about}
    tables = {
        "items": {name: column[:_N_ITEMS] for name, column in flats.items()},
        "new_items": {name: column[_N_ITEMS:] for name, column in flats.items()},
        "target": {"rent": np.sort(rent[:_N_ITEMS]).astype(int)},
        "truth": {"id": ids, "rent": rent.astype(int)},
    }
    _write_tables(folder, **tables)
    items, study = (shlex.quote(str(folder / name)) for name in ("items.csv", "study.db"))
    return f'pairlearn collect {items} --question "{QUESTION}" --study {study} --show-all'


def _winners(pairs: Comparisons) -> Any:
    return np.array(["second", "tie", "first"])[(2 * pairs.outcome).astype(int)]


def _write_tables(folder: Path, **tables: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        write_whole(folder / f"{name}.csv", table_bytes(columns))
