import pytest

from pairlearn._collect.llm.replies import Reader
from tests.chat_server import completion, token


def read(*given, question="Which review is more positive?", kind="larger", **more):
    return Reader(question, kind).read(completion(*given, **more)["choices"][0])


@pytest.mark.parametrize(
    "text",
    [
        *("B", " b\n", "B.", "**B**", "(B)", "[[B]]", '"B"', "Item B", "Answer: B"),
        *("The answer is **B**.", '{"answer": "B"}', "B is more positive.", "B. It praises more."),
        "B\n\nThe other, A, is rather cool.",
        "A is cool, and the other warm.\nFinal answer: B",
        "<think>A? No.\nA\n</think>\n\nB",
        "Surely A.</think>B",
        [{"type": "text", "text": "B"}],
    ],
)
def test_a_plain_reply_is_read_in_any_dress(text):
    assert read(text).answer == 0


@pytest.mark.parametrize(
    "text",
    [
        *("A good question.", "A or B", "A, B", "A\nB", "Both", "Neither A nor B", "A?", "C"),
        *("A is less positive.", "A is not more positive", "Not A", "AB", "A. No, wait: B"),
        "As an AI, I can't say.",
        "A: warm\nB: cool",
        "Item B:\n<data-abc>\nThey took",
        "**Item A**\nIt is warm",
        "Let me look at\nB:",
        "It says:\nA\nbut I am not sure.",
        "-" * 20_000,
    ],
    ids=lambda text: text[:30],
)
def test_an_unclear_reply_is_never_guessed(text):
    found = read(text, [token(text[0], A=0.6, B=0.1)])
    assert (found.answer, found.reason) == (None, "unreadable reply")


def test_a_last_line_counts_only_if_it_is_whole():
    assert [read("Let me see.\nA", finish=end).answer for end in ("stop", "length")] == [1, None]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"content": None, "refusal": "I won't."}, "refused"),
        ({"content": "A", "finish": "content_filter"}, "stopped by a content filter"),
        ({"content": None}, "empty reply"),
        ({"content": "<think>A is", "finish": "length"}, "out of tokens before any reply"),
    ],
)
def test_each_kind_of_silence_has_its_reason(given, reason):
    assert read(**given)[:2] == (None, reason)


@pytest.mark.parametrize(
    ("text", "tokens", "chance"),
    [
        ("A", [token("A", **{"A": 0.3, " A": 0.3, "B": 0.1, " B": 0.1, " a": 0.2})], 0.75),
        ("A", [token("A", A=0.9, B=0), token("")], 1),
        ("B", [token("B")], 0),
        (
            "The answer is B",
            [
                token("The", The=0.5, A=0.5),
                token(" answer is"),
                token(" B", **{" B": 0.8, " A": 0.2}),
            ],
            0.2,
        ),
        ("B", [token("B", B=0.5, A=0.5), token(" or not"), token("B", B=0.9, A=0.1)], 0.1),
        ("B", [token("Hm", A=0.9, B=0.1), token("m")], 0),
    ],
    ids=["variants", "outside the top", "no rivals", "late", "after thinking", "another text"],
)
def test_probabilities_are_taken_where_the_answer_is_given(text, tokens, chance):
    assert read(text, tokens, "length").answer == pytest.approx(chance)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Same.", 1),
        ("They are different", 0),
        ("Yes", 1),
        ("no", 0),
        ("Not the same", None),
        ("No, I can't say.", None),
        ("Yes, they are the same.", 1),
        ("Same. No, different.", None),
    ],
)
def test_same_or_different(text, answer):
    assert read(text, question="Is it one breed?", kind="same").answer == answer


def test_yes_is_no_answer_to_a_question_that_is_turned_round():
    assert read("Yes", question="Do they differ?", kind="same").answer is None


def test_a_word_of_several_tokens_has_the_chance_of_its_first():
    tokens = [token("D", D=0.5, Diff=0.2, same=0.2, The=0.1), token("ifferent")]
    assert read("Different", tokens, kind="same").answer == pytest.approx(2 / 9)
