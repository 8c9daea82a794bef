"""Evaluating language models: trusted votes beside cheap ones, gates, and reward models."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.common import arguments, repeat
from benchmarks.results import write_table
from pairlearn import Comparisons, PairlearnWarning, PairRegressor, leaderboard

FAVOURITE = "alpaca-13b"
CHEAP = {
    "gpt4": "GPT-4",
    "gpt35": "GPT-3.5",
    "favours": "GPT-4, simulated to give one model half of the battles that it lost or tied",
    "mimics": "The people themselves, simulated to give one model all its battles",
}
GATES = {
    "100 battles": {"n_prompts": 100},
    "30 battles": {"n_prompts": 30},
    "805 battles, and a rate of 9%": {"n_prompts": 805, "lead": -2.3},
    "100 battles, and a rate of 9%": {"n_prompts": 100, "lead": -2.3},
    "200 battles, most of them ties": {"n_prompts": 200, "band": 1.5},
    "40 prompts with 10 battles each": {"n_prompts": 40, "repeats": 10, "spread": 1.5},
    "10 prompts with 30 battles each": {"n_prompts": 10, "repeats": 30, "spread": 1.5},
    "30 such prompts, and a rate of 16%": {
        "n_prompts": 30,
        "repeats": 10,
        "spread": 1.5,
        "lead": -2.3,
    },
    "The worst of 8 models, on 40 prompts": {"n_prompts": 40, "n_others": 6, "lead": -1.0},
    "100 trusted of 1,000": {"n_prompts": 1_000, "n_trusted": 100},
    "40 trusted of 1,000, and a rate of 9%": {"n_prompts": 1_000, "n_trusted": 40, "lead": -2.3},
    "100 trusted of 1,000, and a rate of 5%": {"n_prompts": 1_000, "n_trusted": 100, "lead": -3.0},
    "150 trusted, on 40 prompts": {"n_prompts": 40, "repeats": 25, "spread": 1.5, "n_trusted": 150},
}


def ranked(frame, **options):
    with warnings.catch_warnings(record=True, action="always") as said:
        table = leaderboard(frame, **options)
    rows = pd.DataFrame(table).set_index("name")
    return rows, table, " ".join(str(each.message) for each in said)


def cheap_verdicts(folder, kind):
    if kind in ("gpt4", "gpt35"):
        return pd.read_csv(folder / f"{kind}.csv")
    frame = pd.read_csv(folder / ("gpt4.csv" if kind == "favours" else "human.csv"))
    given = np.random.default_rng(0).random(len(frame)) < (0.5 if kind == "favours" else 1)
    for side in ("model_a", "model_b"):
        frame.loc[given & (frame[side] == FAVOURITE), "winner"] = side
    return frame


def arena(human, cheap, truth, n_votes, seed):
    """Set a sample of the human votes, with and without the cheap ones, against all of them."""
    few = human.sample(n_votes, random_state=seed)
    both = pd.concat([few.assign(judge="human"), cheap.assign(judge="cheap")])
    alone = ranked(few, prior=None)[0].reindex(truth.index)
    rows, table, said = ranked(both, trust="human", match="battle")
    rows = rows.reindex(truth.index)
    figures = {f"holds {k}": rows["lower"][k] <= truth[k] <= rows["upper"][k] for k in truth.index}
    return figures | {
        "error": np.mean((rows["score"] - truth) ** 2),
        "error alone": np.mean((alone["score"] - truth) ** 2),
        "width": np.mean(rows["upper"] - rows["lower"]),
        "width alone": np.mean(alone["upper"] - alone["lower"]),
        "worth": table.cheap_judges["worth"][0],
        "named": FAVOURITE in table.cheap_judges["overrates"][0],
        "warned": "no random sample" in said,
    }


def arena_figures(folder, kind, n_votes, repeats):
    human = pd.read_csv(folder / "human.csv")
    truth = ranked(human, prior=None)[0]["score"]
    means = repeat(arena, repeats, human, cheap_verdicts(folder, kind), truth, n_votes).mean()
    holds = means.filter(like="holds")
    return means.drop(holds.index).to_dict() | {
        "rmse": means["error"] ** 0.5,
        "ratio": (means["error"] / means["error alone"]) ** 0.5,
        "holds": holds.mean(),
        "least": holds.min(),
        "wider": means["width"] / means["width alone"],
    }


def arena_rows(folder, repeats):
    for kind, title in CHEAP.items():
        for n_votes in (300, 1_000):
            x = arena_figures(folder, kind, n_votes, repeats)
            yield [
                *(title, f"{n_votes:,}", f"{x['rmse']:.2f}", f"{x['ratio']:.2f}"),
                *(f"{x['holds']:.1%}", f"{x['least']:.0%}", f"{x['wider']:.2f}"),
                *(f"{x['worth']:,.0f}", f"{x['named']:.0%}", f"{x['warned']:.0%}"),
            ]


def head_to_head(
    seed, n_prompts, repeats=1, spread=0.0, lead=0.2, band=0.3, n_others=0, n_trusted=0
):
    """Return simulated battles against "old", and the true rate of "new".

    With `n_trusted`, a cheap judge sees what the trusted one does, with more noise and a bias.
    """
    rng = np.random.default_rng(seed)
    names, leads = ["new", *(f"other {k}" for k in range(n_others))], [lead] + [0.3] * n_others
    shape = len(names), n_prompts, repeats
    seen = np.reshape(leads, (-1, 1, 1)) + spread * rng.normal(size=(*shape[:2], 1))
    seen = (seen + rng.logistic(size=shape)).ravel()
    name, prompt, _ = np.indices(shape).reshape(3, -1)
    frame = pd.DataFrame({"first": np.array(names)[name], "second": "old", "prompt": prompt})
    frame["battle"] = np.arange(len(frame))

    def judged(margins, judge):
        return frame.assign(outcome=((margins > band) + 1.0 * (margins > -band)) / 2, judge=judge)

    battles = judged(seen, "human")
    if n_trusted:
        cheap = judged(seen + 1 + 0.7 * rng.normal(size=len(seen)), "cheap")
        battles = pd.concat([battles.sample(n_trusted, random_state=seed), cheap])
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    chances = (expit(lead + spread * nodes - band) + expit(lead + spread * nodes + band)) / 2
    return battles, chances @ weights / weights.sum()


def gate(settings, seed):
    battles, rate = head_to_head(seed, **settings)
    trust = "human" if "n_trusted" in settings else None
    new = ranked(battles, baseline="old", trust=trust)[0].loc["new"]
    return {
        "passes": new["win_rate_lower"] > rate,
        "holds": new["win_rate_lower"] <= rate <= new["win_rate_upper"],
        "width": new["win_rate_upper"] - new["win_rate_lower"],
    }


def gate_rows(repeats):
    for title, settings in GATES.items():
        x = repeat(gate, repeats, settings).mean()
        yield [title, f"{x['passes']:.1%}", f"{x['holds']:.1%}", f"{x['width']:.2f}"]


def reward_model(bias, n_trusted, seed, n_battles=3_000, width=30):
    """Two simulated replies a battle. The cheap judge also follows a column that is no merit."""
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(2 * n_battles + 2_000, width)), rng.normal(size=width)
    weights[0] = 0
    y = X @ weights / np.linalg.norm(weights) + 0.5 * rng.normal(size=len(X))
    liked, first = y + bias * X[:, 0], 2 * np.arange(n_battles)
    X, new, y, truth = X[:-2_000], X[-2_000:], y[:-2_000], y[-2_000:]

    def judged(values, rows, judge):
        won = values[rows] - values[rows + 1] > 0.7 * rng.normal(size=len(rows))
        return Comparisons(rows, rows + 1, won, n_items=len(X), judge=[judge] * len(rows))

    trusted = judged(y, first[:n_trusted], "human")
    both = Comparisons.concatenate([trusted, judged(liked, first, "cheap")])
    figures = {}
    for name, pairs, trust in (
        ("alone", trusted, None),
        ("pooled", both, None),
        ("trust", both, "human"),
    ):
        with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
            model = PairRegressor(y, model="linear", trust=trust, random_state=0, n_jobs=1).fit(
                X, pairs
            )
        lower, upper = model.predict_interval(new).T
        figures[name] = np.mean((model.predict(new) - truth) ** 2) / truth.var()
        figures[f"{name} holds"] = np.mean((lower <= truth) & (truth <= upper))
        items = model.item_estimates_
        figures[f"{name} items"] = np.mean((items["lower"] <= y) & (y <= items["upper"]))
    return figures


def reward_rows(repeats):
    for bias in (0, 1, 5):
        for n_trusted in (100, 300):
            x = repeat(reward_model, repeats, bias, n_trusted).mean()
            cells = (f"{x[k]:.2f}, {x[f'{k} holds']:.0%}" for k in ("alone", "pooled", "trust"))
            yield [str(bias), str(n_trusted), *cells, f"{x['trust items']:.0%}"]


def main():
    given = arguments(__doc__, 100, ["arena", "gates", "rewards"])
    only = given.only or ["arena", "gates", "rewards"]
    if "arena" in only:
        header = ["Cheap judge", "Human votes", "RMSE", "Of the baseline's", "Bounds hold"]
        header += ["For the worst model", "Width", "Worth", "Names the model", "Warns"]
        write_table(
            "evaluations-arena", header, arena_rows(given.data / "people" / "arena", given.repeats)
        )
    if "gates" in only:
        header = ["Simulated study", "Passes", "Bounds hold", "Width"]
        write_table("evaluations-gates", header, gate_rows(10 * given.repeats))
    if "rewards" in only:
        header = ["Cheap judge's bias", "Trusted answers", "Those alone", "All pooled"]
        write_table(
            "evaluations-rewards",
            [*header, "With trust", "Items' bounds hold"],
            reward_rows(given.repeats // 5),
        )


if __name__ == "__main__":
    main()
