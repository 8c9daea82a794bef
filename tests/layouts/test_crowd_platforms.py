"""The exports of crowd platforms."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.reading import random_lists, read, tally, write

WINNER, LOSER = np.array(random_lists(40, 2)).T
FLIP, BAD = np.arange(40) % 3 == 0, np.arange(40) // 2 % 5 == 0
LEFT, RIGHT = np.where(FLIP, LOSER, WINNER), np.where(FLIP, WINNER, LOSER)
SAID, WORKER = np.where(FLIP, "right", "left"), np.array(["w1", "w1", "w2", "w2"] * 10)
ANSWERS = tally(zip(WINNER[~BAD], LOSER[~BAD], [1] * 32, WORKER[~BAD], strict=True))
TURK = {
    "HITId": range(40),
    "Title": "Which is better?",
    "Reward": "$0.05",
    "AssignmentId": range(100, 140),
    "WorkerId": WORKER,
    "AssignmentStatus": np.where(BAD, "Rejected", "Approved"),
    "RejectionTime": np.where(BAD, "Mon Jan 01 09:00:00 PST 2024", ""),
    "Approve": "",
    "Reject": "",
}
INPUTS = {"Input.image_url_a": LEFT, "Input.image_url_b": RIGHT}
BUTTONS = [json.dumps([{"pick": {"left": not flip, "right": flip}}]) for flip in FLIP.tolist()]


@pytest.mark.parametrize(
    "table",
    [
        TURK | INPUTS | {"Answer.choice": SAID, "Answer.comment": "the same"},
        TURK | INPUTS | {"Answer.nicer.label": np.where(FLIP, "Image B", "Image A")},
        TURK | INPUTS | {"Answer.nicer.left": ~FLIP, "Answer.nicer.right": FLIP},
        TURK | INPUTS | {"Answer.A.on": ~FLIP, "Answer.B.on": FLIP},
        TURK | INPUTS | {"Answer.taskAnswers": BUTTONS},
        TURK | {"Input.item1": LEFT, "Input.item2": RIGHT, "Answer.Q1": WINNER},
        pd.DataFrame(TURK)[::2].assign(
            **{
                f"{stem}_{k + 1}": cells[k::2]
                for stem, cells in (
                    ("Input.left", LEFT),
                    ("Input.right", RIGHT),
                    ("Answer.pick", SAID),
                )
                for k in range(2)
            }
        ),
        {
            "INPUT:image_left": LEFT,
            "INPUT:image_right": RIGHT,
            "OUTPUT:result": np.char.upper(SAID),
            "GOLDEN:result": "LEFT",
            "HINT:text": "",
            "ASSIGNMENT:assignment_id": range(40),
            "ASSIGNMENT:worker_id": WORKER,
            "ASSIGNMENT:status": np.where(BAD, "REJECTED", "APPROVED"),
        },
        {
            "_unit_id": range(40),
            "_golden": False,
            "_tainted": BAD,
            "_trust": 0.9,
            "_worker_id": WORKER,
            "which_is_nicer": SAID,
            "which_is_nicer_gold": "left",
            "image_1": LEFT,
            "image_2": RIGHT,
        },
    ],
)
def test_a_crowd_platforms_results(items, table):
    found = read(f"{items} {write('p.csv', table)}")
    assert found.answers(judged=True) == ANSWERS
    assert "left out" in found.said
    assert "It is an export of" in found.said


def test_columns_are_named_as_the_file_has_them(items):
    write(
        "p.csv",
        TURK | {"Input.this": LEFT, "Input.that": RIGHT, "Answer.x": SAID, "Answer.y": "left"},
    )
    options = "--column first=Input.this --column second=Input.that --column answer=Answer.x"
    assert read(f"{items} p.csv {options}").answers(judged=True) == ANSWERS


def test_label_studio(items):
    def annotation(k):
        result = {"from_name": "pw", "type": "pairwise", "value": {"selected": SAID[k]}}
        cancelled = bool(BAD[k])
        return {
            "completed_by": WORKER[k],
            "was_cancelled": cancelled,
            "result": [result] * (not cancelled),
        }

    tasks = [
        {"id": k, "data": {"text1": LEFT[k], "text2": RIGHT[k]}, "annotations": [annotation(k)]}
        for k in range(40)
    ]
    Path("p.json").write_text(json.dumps([*tasks, tasks[0] | {"annotations": []}], indent=1))
    found = read(f"{items} p.json")
    assert found.answers(judged=True) == ANSWERS
    assert "1 task with no answer yet" in found.said
    picks = [json.dumps([{"selected": side}]) for side in SAID]
    table = {"annotation_id": range(40), "annotator": WORKER, "id": range(40), "lead_time": 2.5}
    write("p.csv", pd.DataFrame(table | {"pw": picks, "text1": LEFT, "text2": RIGHT})[~BAD])
    assert read(f"{items} p.csv").answers(judged=True) == ANSWERS
