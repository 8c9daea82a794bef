"""A reply without the thinking that comes before it, in the forms that models write."""

import re

_NAMES = r"(?:\w+:)?(?:think|thinking|thoughts?|reason|reasoning|analysis|reflection|scratchpad)"
_CHANNEL = r"<\|channel\|>\s*"
_BEGINS = re.compile(
    rf"[<\[◁]{_NAMES}[>\]▷]|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel>|"
    rf"{_CHANNEL}(?:analysis|commentary)",
    re.I,
)
_ENDS = re.compile(
    rf"[<\[◁]/{_NAMES}[>\]▷]|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>|"
    rf"{_CHANNEL}final(?:\s*<\|constrain\|>\s*\w+)?|assistantfinal",
    re.I,
)
"""A chat template may hold the opening tag itself, so a reply can have the closing one alone."""


def after_thinking(content: str) -> str | None:
    """Return the text that follows the last thought, or None if that thought has not ended."""
    text = _ENDS.split(content)[-1]
    return None if _BEGINS.search(text) else text.strip()
