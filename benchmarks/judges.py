"""Leaderboards and fits where judges differ: on published studies, and on simulated crowds."""

import io
import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from joblib import Parallel, delayed
from scipy import special

from benchmarks.common import arguments, repeat
from benchmarks.leaderboards import averaged, board, quietly
from benchmarks.results import write_table
from benchmarks.verdicts import drawn
from pairlearn import Comparisons, PairlearnWarning, PairRegressor, suggest
from pairlearn._cli.main import main as command

FAULTS = ["careless", "one-sided", "reversed"]
PANELS = [(2, 3, 100), (10, 3, 300), (40, 3, 600), (10, 10, 50), (150, 10, 100), (10, 1_000, 10)]
"""Items, judges, and each judge's answers."""
CROWDS = [(10, 50, 30), (40, 3, 200), (100, 20, 100), (20, 500, 6)]
KINDS = ("Alike", "Unequal noise", "40% guess", "40% mirrored", "40% of another taste")


def fitted(frame, seed=0):
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        _, _, pairs = Comparisons.split_frame(frame)
        return PairRegressor(random_state=seed, n_jobs=1).fit(None, pairs)


def log_loss(scores, answers):
    """An item that has no score gets the mean, which is 0."""
    gaps = np.subtract(*(answers[k].map(scores).fillna(0).to_numpy() for k in ("winner", "loser")))
    return np.logaddexp(0, -gaps).mean()


def halves_of(answers, seed):
    """Split the answers by a random half of their judges."""
    judges = np.random.default_rng(seed).permutation(answers["judge"].unique())
    inside = answers["judge"].isin(judges[::2])
    return answers[inside], answers[~inside]


def halves(answers, seed, **options):
    first, second = halves_of(answers, seed)
    one, other = quietly(first, **options), quietly(second, **options)
    losses = log_loss(one["score"], second), log_loss(other["score"], first)
    margin = np.hypot(one["upper"] - one["score"], other["upper"] - other["score"]).dropna()
    gaps = (one["score"] - other["score"]).dropna()
    return {"loss": np.mean(losses), "agree": (gaps.abs() <= margin).mean(), "width": margin.mean()}


def by_segments(answers, seed, segments):
    """A quarter of the answers are held out, and each is forecast by its judge's table."""
    held = np.random.default_rng(seed).random(len(answers)) < 0.25
    table = board(answers[~held], segments=segments, random_state=seed)
    rows, judges = pd.DataFrame(table), pd.DataFrame(table.judges).set_index("judge")
    if segments == 1:
        rows["segment"] = judges["segment"] = 1
    test = answers[held].assign(segment=lambda x: x["judge"].map(judges["segment"]).fillna(1))
    losses = [
        len(own) * log_loss(rows[rows["segment"] == k].set_index("name")["score"], own)
        for k, own in test.groupby("segment")
    ]
    return {"loss": sum(losses) / held.sum(), "n": len(table.segments["share"])}


def run(*words):
    result = CliRunner().invoke(command, [*map(str, words)])
    assert result.exit_code == 0, result.output
    return result.stdout


def study(path, adaptive, repeats):
    """Run both commands on the file as it is."""
    answers = pd.read_csv(path, dtype=str)
    with tempfile.TemporaryDirectory() as folder:
        judges, estimates, model = (Path(folder, k) for k in ("j.csv", "e.csv", "m.model"))
        rows = pd.read_json(io.StringIO(run("leaderboard", path, "--json")), dtype={"name": str})
        n_segments = len(
            {
                row["segment"]
                for row in json.loads(run("leaderboard", path, "--json", "--segments", "auto"))
            }
        )
        run("fit", path, "--judges", judges, "--item-estimates", estimates, "-o", model)
        summary, verdicts = (
            json.loads(run("inspect", model, "--json")),
            pd.read_csv(judges)["verdict"],
        )
        values = pd.read_csv(estimates, dtype={"id": str}).set_index("id")["estimate"]
    scores = rows.set_index("name")["score"]
    wins = answers["winner"].value_counts().reindex(scores.index, fill_value=0)
    counted = "Weighed" if summary["judges_weighed"] else "As given"
    found = {
        "items": len(rows),
        "judges": len(verdicts),
        "wins": scores.corr(wins / rows.set_index("name")["answers"]),
        "ranks": (rows["rank_upper"] - rows["rank_lower"] + 1).mean() / len(rows),
        "segments": n_segments,
        "fit": scores.corr(values, "spearman"),
        "counted": "Tastes differ" if summary["tastes_differ"] else counted,
        "flagged": verdicts.isin(FAULTS).sum(),
    }
    if adaptive:  # Later pairs give the earlier answers away.
        return found
    own = pd.DataFrame(halves(answers, seed) for seed in range(repeats)).mean()
    plain = pd.DataFrame(halves(answers, seed, prior=None) for seed in range(repeats)).mean()
    return found | own.to_dict() | plain.add_prefix("plain ").to_dict()


def of_studies(folder, repeats):
    index = pd.read_csv(folder / "index.csv").set_index("name")["adaptive"]
    work = (delayed(study)(folder / f"{k}.csv", own, repeats) for k, own in index.items())
    found = pd.DataFrame(Parallel(-1)(work), index.index)
    columns = {
        "items": ("Items", "{}"),
        "judges": ("Judges", "{}"),
        "loss": ("Log loss", "{:.3f}"),
        "agree": ("Halves agree", "{:.0%}"),
        "wins": ("With wins", "{:.3f}"),
        "ranks": ("Range", "{:.0%}"),
        "segments": ("Segments", "{}"),
        "fit": ("Fit's order", "{:.2f}"),
        "counted": ("Fit's judges", "{}"),
        "flagged": ("Flagged", "{}"),
    }
    write_table(
        "judges-studies",
        ["Study", *(title for title, _ in columns.values())],
        (
            [
                name,
                *(
                    "" if pd.isna(row[k]) else form.format(row[k])
                    for k, (_, form) in columns.items()
                ),
            ]
            for name, row in found.iterrows()
        ),
    )
    means, rows = found.mean(numeric_only=True), []
    for name, k in (("The default", ""), ("`--no-prior`", "plain ")):
        loss, agree, width = (means[k + each] for each in ("loss", "agree", "width"))
        worse = str((found[k + "loss"] > np.log(2)).sum())
        rows.append([name, f"{loss:.3f}", worse, f"{agree:.1%}", f"{width:.2f}"])
    write_table(
        "judges-halves", ["", "Log loss", "Worse than a coin", "Halves agree", "Half-width"], rows
    )


def answered(values, per_judge, rng):
    """`values` has a row for each judge. The pairs are random."""
    n_judges, n = values.shape
    judge = np.arange(n_judges * per_judge) % n_judges
    a, b = drawn(n, len(judge), rng)
    ends = np.where(
        rng.random(len(a)) < special.expit(values[judge, a] - values[judge, b]), (a, b), (b, a)
    )
    return pd.DataFrame({"judge": judge, "winner": ends[0], "loser": ends[1]}).astype(str)


def held(table, truth):
    """`truth` has each item's score by its number."""
    truth = pd.Series(truth[table.index.astype(int)], table.index)
    ranks = truth.rank(ascending=False).between(table["rank_lower"], table["rank_upper"])
    return {
        "held": (truth - truth.mean()).between(table["lower"], table["upper"]).mean(),
        "ranks": ranks.mean(),
        "width": (table["upper"] - table["lower"]).mean(),
    }


def with_tastes(panel, spread, seed):
    (n_items, n_judges, per_judge), rng = panel, np.random.default_rng(seed)
    values = rng.normal(size=n_items)
    answers = answered(values + spread * rng.normal(size=(n_judges, n_items)), per_judge, rng)
    truth = averaged(values, spread)
    blind = held(quietly(answers.drop(columns="judge")), truth)
    found = held(quietly(answers), truth)
    return found | {"blind": blind["held"], "wider": found["width"] / blind["width"]}


def on_chosen_pairs(spread, per_item, seed):
    """`suggest` chooses the pairs in rounds, as it does for `collect`. Five judges are alike."""
    rng, n, model, parts = np.random.default_rng(seed), 100, None, []
    values = spread * rng.normal(size=n)
    for _ in range(per_item // 2):
        asked = Comparisons.concatenate(parts) if parts else None
        with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
            if asked:
                model = PairRegressor(random_state=seed, n_jobs=1).fit(None, asked)
            questions = suggest(n, n, model=model, asked=asked, random_state=rng)
        won = rng.random(n) < special.expit(values[questions.first] - values[questions.second])
        parts.append(questions.answered(won, judge=np.arange(n) % 5))
    pairs = Comparisons.concatenate(parts)
    ends = {"first": pairs.first, "second": pairs.second}
    frame = pd.DataFrame(ends | {"outcome": pairs.outcome, "judge": pairs.judge})
    table = board(frame)
    found = held(pd.DataFrame(table).set_index("name"), values)
    flagged = np.isin([table.judges["verdict"], fitted(frame).judges_["verdict"]], FAULTS).mean()
    return found | {"plain": held(quietly(frame, prior=None), values)["held"], "flagged": flagged}


def on_swiss_pairs(spread, per_item, seed):
    """Each round pairs all 100 items with their neighbours in the table so far."""
    rng, rounds = np.random.default_rng(seed), []
    values, order = spread * rng.normal(size=100), rng.permutation(100)
    for _ in range(per_item):
        first, second = order.reshape(-1, 2).T
        won = rng.random(50) < special.expit(values[first] - values[second])
        rounds.append(pd.DataFrame({"first": first, "second": second, "outcome": 1 * won}))
        table = quietly(pd.concat(rounds))
        order = table["score"].sample(frac=1, random_state=rng).sort_values(kind="stable").index
        order = order.to_numpy(int)
    return held(table, values)


def crowd(size, kind, rng):
    """Return the answers, each judge's values, and who is in the minority."""
    n_items, n_judges, per_judge = size
    values = np.tile(1.5 * rng.normal(size=n_items), (n_judges, 1))
    minority = np.arange(n_judges) < round(0.4 * n_judges)
    if kind == "Unequal noise":
        values *= np.exp(0.6 * rng.normal(size=(n_judges, 1)))
    elif kind != "Alike":
        others = {"40% guess": 0, "40% mirrored": -values[0]}
        values[minority] = others.get(kind, 1.5 * rng.normal(size=n_items))
    return answered(values, per_judge, rng), values, minority


def camps(size, kind, seed):
    answers, values, minority = crowd(size, kind, np.random.default_rng(seed))
    table = board(answers, segments="auto", random_state=seed)
    found = {
        "split": len(table.segments["share"]) > 1,
        "two": len(table.segments["share"]) == 2,
        "taste": fitted(answers, seed).summary_["tastes_differ"],
    }
    if kind == KINDS[-1] and len(table.segments["share"]) == 2:
        rows, judges = pd.DataFrame(table), pd.DataFrame(table.judges)
        placed = (judges["segment"] == 2) == minority[judges["judge"].astype(int)]
        truths = (values[-1], values[0])[:: 1 if placed.mean() > 0.5 else -1]
        tables = (own.set_index("name") for _, own in rows.groupby("segment"))
        found["held"] = np.mean([held(*each)["held"] for each in zip(tables, truths, strict=True)])
        found["placed"] = max(placed.mean(), 1 - placed.mean())
        found["stated"] = judges["probability"].mean()
    return found


def verdicts(spread, n_coins, seed):
    """Three judges answer 60 random pairs each, of 40 items."""
    rng = np.random.default_rng(seed)
    values = np.tile(spread * rng.normal(size=40), (3, 1))
    values[:n_coins] = 0
    answers, found = answered(values, 60, rng), {}
    for name, table in (("fit", fitted(answers, seed).judges_), ("board", board(answers).judges)):
        for who, own in (
            ("coin", table["verdict"][:n_coins]),
            ("good", table["verdict"][n_coins:]),
        ):
            if len(own):
                found[f"{name} {who} sound"] = np.mean(own == "sound")
                found[f"{name} {who} flagged"] = np.isin(own, FAULTS).mean()
    return found


def of_bounds(repeats):
    rows = []
    for panel in PANELS:
        found = [repeat(with_tastes, repeats, panel, spread).mean() for spread in (0, 0.4, 1)]
        cells = (f"{each['held']:.0%} ({each['blind']:.0%})" for each in found)
        ranks = f"{min(each['ranks'] for each in found):.0%}"
        rows.append([*(f"{x:,}" for x in panel), *cells, f"{found[0]['wider']:.2f}", ranks])
    header = ["Items", "Judges", "Answers each", "No taste", "Tastes of 0.4", "Tastes of 1"]
    write_table("judges-bounds", [*header, "Width, no taste", "Ranks hold"], rows)


def of_chosen_pairs(repeats):
    rows = []
    for spread, per_item in ((1, 10), (2, 10), (1, 20), (2, 20), (3, 20)):
        found = repeat(on_chosen_pairs, repeats, spread, per_item).mean()
        shares = (f"{found[k]:.1%}" for k in ("held", "plain", "ranks", "flagged"))
        swiss = repeat(on_swiss_pairs, repeats, spread, per_item)["held"].mean()
        rows.append([str(spread), str(per_item), *shares, f"{swiss:.1%}"])
    header = ["Spread", "Answers an item", "Bounds hold", "With `--no-prior`", "Ranks hold"]
    write_table("judges-chosen", [*header, "Judges flagged", "Bounds hold, Swiss pairs"], rows)


def of_segments(folder, repeats):
    rows = []
    for name in (
        "Spehar2016_expt2-Edges",
        "Spehar2016_expt2-Fracts",
        "Vatavu2020",
        "Clark2018_Study2",
    ):
        answers = pd.read_csv(folder / f"{name}.csv", dtype=str)
        one, auto = (
            pd.DataFrame(Parallel(-1)(delayed(by_segments)(answers, k, n) for k in range(10)))
            for n in (1, "auto")
        )
        counts = f"{auto['n'].min()} to {auto['n'].max()}"
        rows.append([name, counts, f"{one['loss'].mean():.3f}", f"{auto['loss'].mean():.3f}"])
    write_table(
        "judges-segments", ["Study", "Segments", "Log loss, one table", "Log loss, segments"], rows
    )
    rows, placed = [], []
    for size in CROWDS:
        found = [repeat(camps, repeats, size, kind).mean() for kind in KINDS]
        rows.append([*map(str, size), *(f"{k['split']:.0%}, {k['taste']:.0%}" for k in found)])
        placed.append(
            [*map(str, size), *(f"{found[-1][k]:.0%}" for k in ("two", "placed", "stated", "held"))]
        )
    header = ["Items", "Judges", "Answers each"]
    write_table("judges-crowds", [*header, *KINDS], rows)
    write_table(
        "judges-placed",
        [*header, "Finds two", "Rightly placed", "Mean probability", "Bounds hold"],
        placed,
    )


def of_verdicts(repeats):
    rows = []
    for spread in (1, 1.5, 2.5):
        found, clean = (repeat(verdicts, repeats, spread, n_coins).mean() for n_coins in (1, 0))
        keys = ("coin sound", "coin flagged", "good sound", "good flagged")
        cells = [f"{found['fit ' + k]:.0%}, {found['board ' + k]:.0%}" for k in keys]
        alone = f"{clean['fit good flagged']:.0%}, {clean['board good flagged']:.0%}"
        rows.append([str(spread), *cells, alone])
    header = ["Spread", "Coin sound", "Coin flagged", "Good sound", "Good flagged"]
    write_table("judges-verdicts", [*header, "Flagged, with no coin"], rows)


def main():
    given = arguments(
        __doc__, 200, tables := ("studies", "bounds", "chosen", "segments", "verdicts")
    )
    only, folder, repeats = given.only or tables, given.data / "people/judging", given.repeats
    if "studies" in only:
        of_studies(folder, repeats // 20)
    if "bounds" in only:
        of_bounds(repeats)
    if "chosen" in only:
        of_chosen_pairs(repeats // 5)
    if "segments" in only:
        of_segments(folder, repeats // 5)
    if "verdicts" in only:
        of_verdicts(repeats)


if __name__ == "__main__":
    main()
