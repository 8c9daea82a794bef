"""Leaderboards: against other libraries, how often their bounds hold, on real answers, and speed.

The table of speed has arena-rank too if ARENA_RANK_PYTHON names an interpreter that has it. It pins
its own NumPy, so it needs an environment of its own.
"""

import os
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import choix
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

from benchmarks.common import arguments, repeat
from benchmarks.measure import apart, megabytes
from benchmarks.results import write_table
from pairlearn import PairlearnWarning, leaderboard

N_MODELS, N_BATTLES = 20, 6_000
SIDES = np.array(["model_b", "model_a"], object)
CASES = {
    "100 prompts": {},
    "30 prompts": {"n_prompts": 30},
    "13 prompts": {"n_prompts": 13},
    "A lean to the first side": {"side": 0.5},
    "A quarter of the judges toss a coin": {"careless": 0.25},
    "One baseline in every battle": {"baseline": True},
    "20,000 battles on 500 prompts": {"n_battles": 20_000, "n_prompts": 500},
    "300 battles": {"n_battles": 300},
}
ARENA_RANK = """
import sys, time, pandas as pd
from arena_rank.models.bradley_terry import BradleyTerry
from arena_rank.utils.data_utils import PairDataset
frame = pd.read_csv(sys.argv[1])
for _ in range(2):
    start = time.perf_counter()
    data = PairDataset.from_pandas(frame)
    pd.DataFrame(BradleyTerry(len(data.competitors)).compute_ratings_and_cis(data))
    print(time.perf_counter() - start)
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def board(frame, **options):
    with warnings.catch_warnings(action="ignore", category=PairlearnWarning):
        return leaderboard(frame, **options)


def quietly(frame, **options):
    return pd.DataFrame(board(frame, **options)).set_index("name")


def simulate(
    seed,
    n_models=N_MODELS,
    n_battles=N_BATTLES,
    n_prompts=100,
    side=0.0,
    careless=0.0,
    baseline=False,
    sway=0.8,
):
    """Return battles, and the models' true scores over all prompts.

    A model is better on some prompts than on others. Some models are wordy, and judges like that.
    """
    rng = np.random.default_rng(seed)
    quality, wordiness = 0.7 * rng.normal(size=n_models), 0.5 * rng.normal(size=n_models)
    by_prompt = 0.6 * rng.normal(size=(n_prompts, n_models))
    a = np.zeros(n_battles, int) if baseline else rng.integers(n_models, size=n_battles)
    b = (a + rng.integers(1, n_models, n_battles)) % n_models
    a, b = np.where(rng.random(n_battles) < 0.5, (a, b), (b, a))
    prompt, judge = rng.integers(n_prompts, size=n_battles), rng.integers(40, size=n_battles)
    logs = 6 + wordiness[[a, b]] + 0.4 * rng.normal(size=(2, n_battles))
    lead = quality[a] - quality[b] + sway * (logs[0] - logs[1]) + side
    lead += by_prompt[prompt, a] - by_prompt[prompt, b]
    won = rng.random(n_battles) < np.where(judge < 40 * careless, 0.5, expit(lead))
    names = np.array([f"model {k}" for k in range(n_models)], object)
    frame = pd.DataFrame({"model_a": names[a], "model_b": names[b], "winner": SIDES[1 * won]})
    frame = frame.assign(prompt=prompt, judge=judge)
    frame["length_a"], frame["length_b"] = np.exp(logs).round().astype(int)
    return frame, pd.Series(averaged(quality, 0.6, careless), names)


def averaged(values, spread, careless=0.0):
    """Return the scores of endless answers, where each judge or prompt adds tastes of this spread.

    The average of many logistic curves is flatter than each.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    leads = (values[:, None] - values)[..., None] + spread * 2**0.5 * nodes
    wins = careless / 2 + (1 - careless) * expit(leads) @ weights / weights.sum()
    np.fill_diagonal(wins, 0)
    return choix.ilsr_pairwise_dense(wins)


def against_peers(seed):
    frame = simulate(seed, sway=0.0)[0].drop(columns="judge")
    own = quietly(frame, cluster="prompt", prior=None).sort_index()
    a, b = (own.index.get_indexer(frame[name]) for name in ("model_a", "model_b"))
    won = (frame["winner"] == "model_a").to_numpy()
    scores = choix.ilsr_pairwise(N_MODELS, np.where(won, (a, b), (b, a)).T.tolist())
    basis = np.eye(N_MODELS)[:, 1:] - 1 / N_MODELS
    logit = sm.Logit(won, basis[a] - basis[b])
    fitted = logit.fit(disp=False, cov_type="cluster", cov_kwds={"groups": frame["prompt"]})
    se = np.sqrt(np.diag(basis @ fitted.cov_params() @ basis.T))
    ratios = own["se"] / se
    return {"scores": np.abs(own["score"] - scores).max(), "errors": np.abs(ratios - 1).max()}


def coverage(case, seed):
    frame, truth = simulate(seed, **case)
    own = quietly(frame, control="length", cluster="prompt").loc[truth.index]
    loose = quietly(frame, control="length").loc[truth.index]
    ranks = truth.rank(ascending=False)
    return {
        "held": truth.between(own["lower"], own["upper"]).mean(),
        "loose": truth.between(loose["lower"], loose["upper"]).mean(),
        "ranks": ranks.between(own["rank_lower"], own["rank_upper"]).mean(),
        "with": truth.corr(own["score"], "spearman"),
        "without": truth.corr(quietly(frame)["score"], "spearman"),
        "fair": truth.corr(quietly(simulate(seed, **case, sway=0.0)[0])["score"], "spearman"),
    }


def on_design(battles, seed):
    """Simulate the answers to llmfao's own battles, in which some models have few prompts."""
    rng = np.random.default_rng(seed)
    codes, names = pd.factorize(pd.concat([battles["model_a"], battles["model_b"]]))
    (a, b), (prompt, prompts) = codes.reshape(2, -1), pd.factorize(battles["prompt"])
    quality = 0.7 * rng.normal(size=len(names))
    values = quality + 0.6 * rng.normal(size=(len(prompts), len(names)))
    won = rng.random(len(a)) < expit(values[prompt, a] - values[prompt, b])
    own = quietly(battles.assign(winner=SIDES[1 * won]), cluster="prompt").loc[names]
    truth = pd.Series(averaged(quality, 0.6), names)
    ranks = truth.rank(ascending=False).between(own["rank_lower"], own["rank_upper"]).mean()
    return {"held": truth.between(own["lower"], own["upper"]).mean(), "ranks": ranks}


def resampled(battles, seed):
    prompts = [own for _, own in battles.groupby("prompt")]
    drawn = np.random.default_rng(seed).integers(len(prompts), size=len(prompts))
    return quietly(pd.concat([prompts[k] for k in drawn]))["score"].to_dict()


def halves(battles, seed):
    """Each half of the prompts estimates the same scores, so their gap tests the bounds."""
    prompts = np.random.default_rng(seed).permutation(battles["prompt"].unique())
    inside, found = battles["prompt"].isin(prompts[::2]), {}
    for name, cluster in (("clustered", "prompt"), ("loose", None)):
        one, other = (quietly(battles[part], cluster=cluster) for part in (inside, ~inside))
        margin = np.hypot(one["upper"] - one["score"], other["upper"] - other["score"]).dropna()
        found[name] = ((one["score"] - other["score"]).dropna().abs() <= margin).mean()
    return found


def by_judges(folder):
    """Return llmfao's battles as the crowd, and as each model, judged them."""
    items = pd.read_csv(folder / "items.csv", keep_default_na=False).set_index("id")
    items["length"] = items["answer_text"].str.len()
    found = {"The crowd": pd.read_csv(folder / "battles.csv")}
    for name, file in (("GPT-4", "pairs_gpt4.csv"), ("GPT-3.5", "pairs_gpt3.csv")):
        pairs = pd.read_csv(folder / file)
        a, b = (items.loc[pairs[side]].reset_index() for side in ("first", "second"))
        columns = {
            f"{k}_{x}": own[k] for k in ("model", "length") for x, own in (("a", a), ("b", b))
        }
        found[name] = pd.DataFrame(columns | {"winner": pairs["winner"], "prompt": a["prompt"]})
    return found


def of_llmfao(folder, repeats):
    judged, rows = by_judges(folder), []
    crowd = judged["The crowd"]
    for name, own in {"With judges": crowd, "Without": crowd.drop(columns="judge")}.items():
        tables = quietly(own), quietly(own, cluster="prompt")
        widths = [(each["upper"] - each["lower"]).mean() for each in tables]
        widths.append(
            repeat(resampled, 2 * repeats, own).quantile([0.025, 0.975]).diff().iloc[1].mean()
        )
        widths.append((tables[1]["rank_upper"] - tables[1]["rank_lower"] + 1).mean())
        held = repeat(halves, repeats // 4, own).mean()
        rows.append(
            [name, *(f"{x:.2f}" for x in widths), f"{held['loose']:.0%}, {held['clustered']:.0%}"]
        )
    write_table(
        "leaderboards-llmfao",
        ["", "Width, no clusters", "Clustered", "Bootstrap", "Ranks in a range", "Halves agree"],
        rows,
    )
    found = repeat(on_design, repeats, crowd.drop(columns="judge")).mean()
    write_table(
        "leaderboards-llmfao-design",
        ["Bounds hold", "Ranks hold"],
        [[f"{found[k]:.0%}" for k in ("held", "ranks")]],
    )
    rows, first = [], None
    for name, frame in judged.items():
        table = leaderboard(frame, control=["length", "side"], cluster="prompt")
        scores = pd.Series(table["score"], table["name"])
        first, effects = scores if first is None else first, pd.DataFrame(table.effects)
        shown = (f"{e.estimate:.2f} ({e.lower:.2f} to {e.upper:.2f})" for e in effects.itertuples())
        agreement = f"{scores.corr(first, 'spearman'):.2f}"
        rows.append([name, f"{len(frame):,}", ", ".join(table["name"][:3]), *shown, agreement])
    write_table(
        "leaderboards-llmfao-judges",
        ["Judge", "Answers", "First three", "Length", "Side", "With the crowd"],
        rows,
    )


def timed(path, who):
    """Return the seconds of a first call and of a second, and the process's peak memory."""
    usual = None if who == "everything" else ["model_a", "model_b", "winner"]
    frame, seconds, peaks = pd.read_csv(path, usecols=usual), [], []
    for _ in range(2):
        start = time.perf_counter()
        if who == "evalica":
            import evalica

            winners = frame["winner"].map(
                {"model_a": evalica.Winner.X, "model_b": evalica.Winner.Y}
            )
            columns = frame["model_a"], frame["model_b"], winners
            evalica.bootstrap(
                evalica.bradley_terry, *columns, n_resamples=20, bootstrap_method="percentile"
            )
        else:
            quietly(frame, **({} if usual else {"control": "length", "cluster": "prompt"}))
        seconds.append(time.perf_counter() - start)
        peaks.append(megabytes())
    return *seconds, peaks[0]


def of_speed():
    frame = simulate(0, n_models=200, n_battles=1_000_000, n_prompts=20_000)[0]
    with TemporaryDirectory() as folder:
        frame.to_csv(whole := Path(folder, "whole.csv"), index=False)
        frame.iloc[:, :3].to_csv(bare := Path(folder, "bare.csv"), index=False)
        found = {
            "pairlearn": apart(timed, bare, "pairlearn"),
            "The same, with judges, clusters and a control": apart(timed, whole, "everything"),
            "evalica, with only 20 resamples": apart(timed, bare, "evalica"),
        }
        if python := os.environ.get("ARENA_RANK_PYTHON"):
            said = subprocess.check_output([python, "-c", ARENA_RANK, bare], text=True).split()
            found["arena-rank"] = float(said[0]), float(said[2]), float(said[1]) / 1e3
        else:
            print("ARENA_RANK_PYTHON is not set, so arena-rank is left out.", file=sys.stderr)
    unit = found["pairlearn"][1]
    rows = (
        [k, f"{a / unit:.1f}", f"{b / unit:.1f}", f"{mb:,.0f}"] for k, (a, b, mb) in found.items()
    )
    write_table(
        "leaderboards-speed",
        [f"In units of {unit:.1f} s", "First call", "Second call", "Peak MB"],
        rows,
    )


def cpu_seconds(*words):
    """Return the processor time of a new Python with these arguments."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *words], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def of_start(repeats=7):
    """The programs take turns, so that all meet the same load."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "battles.csv")
        simulate(0, n_battles=300)[0].iloc[:, :3].to_csv(path, index=False)
        programs = {
            "`import sklearn.base, scipy.stats`": ["-c", "import sklearn.base, scipy.stats"],
            "`import polars, scipy.special`": ["-c", "import polars, scipy.special"],
            "`pairlearn leaderboard`, 300 battles": ["-m", "pairlearn", "leaderboard", path],
        }
        turns = [[cpu_seconds(*words) for words in programs.values()] for _ in range(repeats)]
    seconds = np.median(turns, axis=0)
    rows = ([name, f"{x / seconds[0]:.2f}"] for name, x in zip(programs, seconds, strict=True))
    write_table("leaderboards-start", [f"In units of {seconds[0]:.2f} s", "Processor time"], rows)


def main():
    tables = ("peers", "coverage", "llmfao", "speed", "start")
    given = arguments(__doc__, 200, tables)
    only = given.only or tables
    if "peers" in only:
        found = repeat(against_peers, given.repeats // 4)
        rows = [
            [k, f"{own['scores']:.2g}", f"{own['errors']:.1%}"]
            for k, own in (("Median", found.median()), ("Worst", found.max()))
        ]
        write_table(
            "leaderboards-peers", ["", "Scores, against choix", "Errors, against statsmodels"], rows
        )
    if "coverage" in only:
        rows = []
        for name, case in CASES.items():
            found = repeat(coverage, given.repeats, case).mean()
            shares = (f"{found[key]:.1%}" for key in ("held", "loose", "ranks"))
            rows.append([name, *shares, *(f"{found[k]:.3f}" for k in ("without", "with", "fair"))])
        header = ["", "Bounds hold", "With no clusters", "Ranks hold"]
        header += ["No control", "Control", "No sway"]
        write_table("leaderboards-coverage", header, rows)
    if "llmfao" in only:
        of_llmfao(given.data / "people/llmfao", given.repeats)
    if "speed" in only:
        of_speed()
    if "start" in only:
        of_start()


if __name__ == "__main__":
    main()
