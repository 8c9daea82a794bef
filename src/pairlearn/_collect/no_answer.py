"""The error for a judge whose replies hold no answer."""

from pairlearn._collect.llm.replies import CUT_SHORT, OUT_OF_TOKENS
from pairlearn._collect.rounds import Reply
from pairlearn._utils.errors import InputError

_REMEDIES = {
    OUT_OF_TOKENS: "Raise --max-tokens",
    CUT_SHORT: "Give the server a longer context, or show less",
}


def no_answer(problem: str, last: Reply) -> InputError:
    """Show the `last` reply, and say what to do. A function's reply has no text."""
    if last.text is None:
        return InputError(f"{problem}: {last.reason}. To ask again, give retry_skipped=True.")
    remedy = _REMEDIES.get(last.reason or "", "Try another model or another wording")
    return InputError(
        f"{problem}: {last.reason}. The last reply was {last.text!r}. {remedy}, and add "
        "--retry-skipped to ask about the skipped pairs again."
    )
