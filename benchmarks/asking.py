"""How quickly and how safely `ask` gets its answers, and what a side bias costs.

The judges are simulated, but for the part "real". That needs a model served at `LLAMA`.
"""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from benchmarks.common import arguments, repeat
from benchmarks.results import write_table
from pairlearn import Comparisons, PairRegressor, ask
from tests import chat_server
from tests.chat_server import ChatServer

CONCURRENCY, DELAY = 16, 0.1
LLAMA = "http://127.0.0.1:8080/v1"
COMMAND = [sys.executable, "-m", "pairlearn"]


def write_texts(folder, n_items=1_000):
    """Texts of 60 words, which hint at a worth that the server's judge can read."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("bdgklmnprstaeiou"), 6)) for _ in range(2_000)]
    drawn = rng.zipf(1.3, (n_items, 60)) % len(words)
    worths = stats.zscore(rng.normal(size=len(words))[drawn].sum(axis=1))
    texts = [
        f"{' '.join(words[k] for k in own)} worth {worth:.3f}"
        for own, worth in zip(drawn, worths, strict=True)
    ]
    pd.DataFrame({"text": texts}).to_csv(folder / "items.csv", index_label="id")


def asking(folder, url, n_pairs, *more):
    line = f"ask items.csv --study study.db --llm judge -n {n_pairs} --base-url {url}".split()
    given = ["--question", "Which is worth more?", "--concurrency", str(CONCURRENCY), *more]
    return subprocess.Popen([*COMMAND, *line, *given], cwd=folder, stderr=subprocess.DEVNULL)


def by_worth(body):
    a, b = chat_server.worths(body)
    return chat_server.soft(expit(3 * (a - b)))


def by_sign(body):
    a, b = chat_server.worths(body)
    return chat_server.completion("same" if a * b > 0 else "different")


def rate(folder, n_pairs, same):
    with ChatServer(by_sign if same else by_worth, DELAY) as server:
        started = time.monotonic()
        assert asking(folder, server.url, n_pairs, *["--same"] * same).wait() == 0
        whole, ends = time.monotonic() - started, [end for end, _ in server.served]
    (folder / "study.db").unlink()
    ideal = 2 * n_pairs * DELAY / CONCURRENCY
    return [
        "same" if same else "larger",
        f"{n_pairs:,}",
        f"{ideal / (max(ends) - min(ends) + DELAY):.0%}",
        f"{ideal / whole:.0%}",
        f"{whole:.0f}",
    ]


def flaky(body):
    if random.random() >= 0.2:
        return by_worth(body)
    failures = chat_server.error(500, "Oops"), chat_server.error(429, "Slow down"), None, "<html>"
    return random.choice(failures)


def killed(folder, n_kills, n_pairs=1_000):
    with ChatServer(flaky, DELAY) as server:
        for k in range(1, n_kills + 1):
            run = asking(folder, server.url, n_pairs)
            while len(server.served) < 2 * n_pairs * k / (n_kills + 1):
                time.sleep(0.01)
            run.kill()
            run.wait()
        assert asking(folder, server.url, n_pairs).wait() == 0
    with closing(sqlite3.connect(folder / "study.db")) as study:
        pairs = study.execute("SELECT first, second FROM pairs").fetchall()
    n_answers = progress(folder)["n_answers"]
    (folder / "study.db").unlink()
    again = len(server.served) - 2 * n_pairs
    return [f"{n:,}" for n in (n_kills, n_pairs, n_answers, len(set(map(frozenset, pairs))), again)]


def progress(folder):
    return json.loads(
        subprocess.check_output([*COMMAND, "study", "study.db", "--json"], cwd=folder)
    )


def biased(bias, soft, seed, n_items=1_000, n_pairs=1_000):
    """Return the R² on new rows. The judge misjudges each item by half a standard deviation."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2 * n_items, 10))
    y = stats.zscore(X @ rng.normal(size=10) + np.sin(2 * X[:, 0]))
    seen = y + 0.5 * rng.normal(size=len(y))
    rows = [{"id": k, **dict(enumerate(own))} for k, own in enumerate(X[:n_items])]
    firsts = []

    def judge(a, b):
        lead = 2 * (seen[a["id"]] - seen[b["id"]]) + bias + 0.5 * rng.normal()
        firsts.append(lead > 0)
        return expit(lead) if soft else lead > 0

    def r2(pairs):
        model = PairRegressor(y[:n_items], random_state=seed, n_jobs=1).fit(X[:n_items], pairs)
        return 1 - np.mean((model.predict(X[n_items:]) - y[n_items:]) ** 2) / y[n_items:].var()

    warnings.filterwarnings("ignore", ".*has a side bias")
    both = r2(ask(rows, judge, n_pairs, random_state=seed))
    share, drawn = np.mean(firsts), Comparisons.simulate(y[:n_items], n_pairs, random_state=seed)
    once = [judge(rows[a], rows[b]) for a, b in zip(drawn.first, drawn.second, strict=True)]
    one = r2(Comparisons(drawn.first, drawn.second, once, n_items=n_items))
    return {"first": share, "both": both, "one": one}


def bias_row(bias, soft, repeats):
    found = repeat(biased, repeats, bias, soft)
    figures = (f"{found[k].mean():.3f} ± {found[k].sem():.3f}" for k in ("both", "one"))
    return ["Probabilities" if soft else "A letter", f"{found['first'].mean():.0%}", *figures]


def warned(skill, bias, seed, n_pairs=50):
    """Return which warnings come about a judge who gives letters."""
    rng = np.random.default_rng(seed)

    def judge(a, b):
        return skill * (a - b) + bias + rng.normal() > 0

    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always")
        ask(rng.normal(size=200), judge, n_pairs, random_state=seed)
    told = " ".join(str(each.message) for each in issued)
    return {"bias": "side bias" in told, "unable": "unable to judge" in told}


def warnings_row(name, skill, bias):
    return [name, *(f"{share:.1%}" for share in repeat(warned, 400, skill, bias).mean())]


def real(folder, data, n_pairs=120):
    """Run the whole way, on reviews that are cut to 400 characters. The answers are the model's."""
    reviews = data / "people" / "movie_reviews"
    items = pd.read_csv(reviews / "items_text.csv", dtype=str)
    items.assign(review=items["review"].str[:400]).to_csv(folder / "items.csv", index=False)
    line = (
        f"ask items.csv --study study.db --llm real -n {n_pairs} --base-url {LLAMA} --concurrency 1"
    )
    question = "--question", "Which review is more positive?", "--show", "review"
    subprocess.run([*COMMAND, *line.split(), *question], cwd=folder, check=True)
    for line in ("study study.db -o pairs.csv", "fit items.csv study.db -o my.model"):
        subprocess.run([*COMMAND, *line.split()], cwd=folder, check=True)
    stars = pd.read_csv(reviews / "truth.csv", dtype={"id": str}, index_col="id").iloc[:, 0]
    pairs = pd.read_csv(folder / "pairs.csv", dtype={"first": str, "second": str})
    gaps = stars[pairs["first"]].to_numpy() - stars[pairs["second"]].to_numpy()
    right = (1 + np.sign(gaps) * np.sign(pairs["outcome"] - 0.5))[gaps != 0] / 2
    (judge,) = progress(folder)["judges"]
    return [
        str(judge["n_answers"]),
        str(judge["n_skipped"]),
        f"{0.5 + judge['side_bias']:.0%}",
        f"{judge['order_agreement']:.0%}",
        f"{right.mean():.0%} of {len(right)}",
        f"{judge['input_tokens'] / judge['n_replies']:.0f}",
    ]


def main():
    options = arguments(__doc__, 8, ["rate", "kills", "bias", "real"])
    only = options.only or ["rate", "kills", "bias"]
    with tempfile.TemporaryDirectory() as name:
        write_texts(folder := Path(name))
        if "rate" in only:
            cases = (500, False), (2_000, False), (10_000, False), (2_000, True)
            header = ["Question", "Pairs", "First call to last", "Whole command", "Seconds"]
            write_table("asking-rate", header, (rate(folder, *case) for case in cases))
        if "kills" in only:
            header = ["Kills", "Pairs asked for", "Answers", "Distinct", "Replies paid for twice"]
            write_table("asking-kills", header, (killed(folder, n_kills) for n_kills in (1, 5)))
        if "bias" in only:
            rows = (bias_row(b, soft, options.repeats) for soft in (1, 0) for b in (0, 2, 4))
            write_table(
                "asking-bias",
                ["The judge gives", "Names A", "R² with `ask`", "R² from one order"],
                rows,
            )
            judges = (
                ("Good", 2, 0),
                ("Good, and likes A", 2, 2),
                ("The same, more so", 2, 4),
                ("A coin", 0, 0),
            )
            write_table(
                "asking-warnings",
                ["Judge", "Has a side bias", "May be unable to judge"],
                (warnings_row(*judge) for judge in judges),
            )
        if "real" in only:
            header = ["Answered", "Skipped", "To A", "Orders agree", "Right", "Tokens a call"]
            write_table("asking-real", header, [real(folder, options.data)])


if __name__ == "__main__":
    main()
