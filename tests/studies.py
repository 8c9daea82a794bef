"""Studies that are written straight into a file, and copies of them that are damaged."""

import numpy as np

from pairlearn._io.formats.study_database import Heading, Judge, Reply, Study


def write_study(
    path, n_answers, n_judges=2, n_items=40, question="Which is larger?", seed=0, longest=1
):
    """The items t0, t1, ... are in that order. The judges take turns, and are 80% right.

    An item's text has up to `longest` words, and a reply up to that many characters.
    """
    rng = np.random.default_rng(seed)
    ends = np.transpose(np.triu_indices(n_items, 1))
    picks = [rng.choice(len(ends), -(-n_answers // n_judges), False) for _ in range(n_judges)]
    first, second = rng.permuted(ends[np.transpose(picks).ravel()[:n_answers]], axis=1).T
    answers = (first > second) == (rng.random(n_answers) < 0.8)
    texts = [["word " * n] for n in rng.integers(1, longest + 1, n_items)]
    replies = ["字" * min(n, 500) for n in rng.integers(1, longest + 1, n_answers) // 4]
    with Study.at(path, create=True) as study, study.transaction():
        study.begin(Heading(question, "larger", ("text",)))
        study.add_items((k, f"t{k}", cells) for k, cells in enumerate(texts))
        judges = [study.add_judge(Judge(f"j{k}", "person", 1))[0] for k in range(n_judges)]
        for k, pair in enumerate(zip(first.tolist(), second.tolist(), strict=True)):
            study.add_pairs(judges[k % n_judges], 1, [(*pair, 0)])
            study.record([(k + 1, 0, Reply(float(answers[k]), text=replies[k], seconds=1.5))])


def zeroed(content, size, step=None):
    """Yield copies that have each had this many bytes in a row set to zero."""
    for start in range(0, len(content) - size + 1, step or size):
        yield content[:start] + bytes(size) + content[start + size :]


def cut_short(content, step):
    yield from (content[:end] for end in (*range(1, len(content), step), len(content) - 1))
    yield from (content[:end] for end in range(4_096, len(content), 4_096))
