"""A Python function as a judge, and which of a study's judges it is."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

from pairlearn._collect import joining
from pairlearn._collect.fingerprint import fingerprint
from pairlearn._files.formats.study import Study


class Function(NamedTuple):
    call: Callable[[Any, Any], Any]
    row: Callable[[int], Any]
    """Gives the row at a position, as the function takes it."""

    @property
    def name(self) -> str:
        inner = getattr(self.call, "func", self.call)
        return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


class Identity(NamedTuple):
    """The name under which a function judges in a study, and what it is recognised by there."""

    name: str
    digests: set[str]

    @classmethod
    def of(cls, function: Function, study: Study) -> "Identity":
        """Find the judge that is this function, or else the first free name, such as "lambda 2".

        A judge with no fingerprint is taken to be the function of its name.
        """
        digests, judges = fingerprint(function.call), joining.judges_with_replies(study)
        stored = study.fingerprints() if judges else {}
        for name in judges:
            is_namesake = re.fullmatch(rf"{re.escape(function.name)}( \d+)?", name)
            if is_namesake and (judges[name] == "function" or name == function.name):
                if name not in stored:
                    return cls(name, digests)
                if stored[name] <= digests:
                    return cls(name, stored[name])
        names = (f"{function.name} {k}" if k > 1 else function.name for k in count(1))
        return cls(next(name for name in names if name not in judges), digests)

    @contextmanager
    def kept(self, function: Function, study: Study) -> Iterator[None]:
        """Store the fingerprint, and at the end take out the parts that changed meanwhile."""
        study.keep_fingerprint(self.name, self.digests)
        try:
            yield
        finally:
            with suppress(OSError):  # On a full disk the first stays.
                study.keep_fingerprint(self.name, self.digests & fingerprint(function.call))
