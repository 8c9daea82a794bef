import math

import pytest

from pairlearn._study.llm.replies import Reader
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
        [{"type": "reasoning", "text": "A\n"}, {"type": "text", "text": "B"}],
        *("[THINK]A[/THINK]B", "<thinking>A</thinking>\nB", "◁think▷A◁/think▷B"),
        "<|channel|>analysis<|message|>A<|end|><|channel|>final<|message|>B<|return|>",
        "analysisA looks warm.assistantfinalB",
        *('{"winner": "B"}', '{"loser": "A", "Winner": "Item B"}', '{"more_positive": "B"}'),
        '```json\n{\n  "reason": "A is cool",\n  "final_answer": "B"\n}\n```',
        'Here it is:\n```json\n{"winner": "B"}\n```',
        *("<answer>B</answer>", r"$\boxed{\text{B}}$", "**Answer:** B", "I choose B.", "B wins"),
        *("B is more positive than A.", "B, because it praises the cast.", "Review B"),
        *("The more positive review is B.", "The first is cool. Answer: B", "The answer is:\nB"),
        "Review B is clearly more positive.",
        "B\n\nItem B is more positive than Item A, which is cool.",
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
        *("A, however, is clearly more negative", "A, on the other hand, is cool", "A, sadly"),
        *("A) is more negative", "A. It is the worse one.", "A is positive", "A is more negative"),
        *("A is more positive? No.", "A is more positive, but B wins", "A is more", "A < B"),
        *("~~A~~", "A ❌", "A (not)", "A is as positive as B", "A. I can't decide.", "a. bit"),
        *("A\nWait, that is wrong.", "A\n\nStill, B is more positive.", "A\nI would pick B."),
        *("A. It is cool.\nB is warm.", "The more negative one is:\nA", "Which is worse?\nA"),
        *("### A\nIt is cool.", "A\nA is not more positive.", "The less positive review is A."),
        *('{"loser": "A"}', '{"winner": "A", "answer": "B"}', '{"winner": "A", "winner": "B"}'),
        *('{"winner": "A or B"}', '{"winner": "tie"}', '{"A": 1, "B": 9}', '{"worse": "A"}'),
        *('{"winner": null, "label": "A"}', '{"a":' * 5_000, "Loser: A", "B loses"),
        *("A, as it happens, is gloomy", "A, since it rants, is gloomy", "A. is gloomy"),
    ],
    ids=lambda text: text[:30],
)
def test_an_unclear_reply_is_never_guessed(text):
    found = read(text, [token(text[0], A=0.6, B=0.1)])
    assert (found.answer, found.reason) == (None, "unreadable reply")


def test_a_last_line_counts_only_if_it_is_whole():
    assert [read("Let me see.\nA", finish=end).answer for end in ("stop", "length")] == [1, None]


@pytest.mark.parametrize(
    "text", ["A is more positive", "A. Let me read", "A\nHmm, the", "**A**\nIt", "<thought>A\n"]
)
def test_a_reply_that_is_cut_off_may_be_the_start_of_a_thought(text):
    assert read(text, finish="length")[:2] == (None, "out of tokens before any reply")


@pytest.mark.parametrize(
    ("question", "text", "answer"),
    [
        ("Which is less positive?", "A is positive", None),
        ("Which is less positive?", "A is less positive", 1),
        ("Which is more positive, and less negative?", "A is more negative", None),
        ("Which is further from positive?", "A is positive", None),
        ("Which is worth more?", "A is worth more", 1),
        ("Which is worth less?", "A is worth more", None),
        ("Which is worse?", '{"better": "A"}', None),
        ("Which flat would cost more to rent?", "B would cost more.", 0),
    ],
)
def test_a_sentence_counts_only_if_it_says_what_was_asked(question, text, answer):
    assert read(text, question=question).answer == answer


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
        ("B", [token("B", A=0.9, B=0.1), token(" seems cool")], 0),
        ('{"winner":"B"}', [token('{"winner":"'), token("B", A=0.3, B=0.7), token('"}')], 0.3),
        ("B", [token("B", A=0.1, B=math.nan)], 0),
        ("B", [token("B", A=math.nan, B=0.6)], 0),
        ("B", [{"token": "B", "logprob": None}], 0),
        ("B", ["B"], 0),
    ],
    ids=[
        "variants",
        "outside the top",
        "no rivals",
        "late",
        "after thinking",
        "another text",
        "only thinking",
        "JSON",
        "NaN",
        "rival NaN",
        "null",
        "no objects",
    ],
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
        ("No, they are different.", 0),
        ("No, they are the same.", None),
        ("Same size, different breed", None),
        ("Same, but not quite", None),
        ("Different\nStill, it is the same breed.", None),
        ("Different\nThey are not the same breed.", 0),
        ('{"same": false}', 0),
        ('{"is_different": false}', 1),
        ('{"answer": "same"}', 1),
    ],
)
def test_same_or_different(text, answer):
    assert read(text, question="Is it one breed?", kind="same").answer == answer


@pytest.mark.parametrize(
    "question",
    [
        *("Do they differ?", "Are these distinct?", "Are they two people?", "Is one a fake?"),
        *("Are they not the same?", "Aren't they the same?", "Same or different?"),
        *("Can you tell them apart?", "Is it wrong to call them the same?", "¿Son distintos?"),
        *("Are they the same? Say no if so.", "Do the items with the same name conflict?"),
        *("Is it one better?", "Are they un-alike?", "Do they lack the same owner?"),
    ],
)
def test_yes_is_no_answer_unless_the_question_plainly_asks_for_sameness(question):
    answers = [read(text, question=question, kind="same").answer for text in ("Yes", "No", "same")]
    assert answers == [None, None, 1]


@pytest.mark.parametrize(
    "question",
    [
        *("Are these the same product?", "Do the two photos show the same bird?"),
        *("Are they duplicates?", "Were these written by the same author?"),
    ],
)
def test_yes_answers_a_plain_question(question):
    assert [read(text, question=question, kind="same").answer for text in ("Yes", "No")] == [1, 0]


def test_a_word_after_yes_must_suit_the_question():
    texts = "Yes, they are different.", "Yes, they are the same."
    assert [read(t, question="Are they distinct?", kind="same").answer for t in texts] == [0, None]


def test_a_word_of_several_tokens_has_the_chance_of_its_first():
    tokens = [token("D", D=0.5, Diff=0.2, same=0.2, The=0.1), token("ifferent")]
    assert read("Different", tokens, kind="same").answer == pytest.approx(2 / 9)
