"""Which of a study's judges a Python function is.

A function is known by its name and its fingerprint: a set of digests, one for each part of its code
and of the values that it carries or refers to. A part that changes while the function is asked,
such as a counter or a cache, is taken out of the stored set. A function is then the same if its
fingerprint holds all the stored digests.
"""

import copyreg
import re
import site
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from hashlib import sha256
from itertools import count
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from pairlearn._io.formats.study_database import Study

_DEEPEST, _WIDEST = 8, 64
"""A value that lies deeper, or holds more, is one part with all that it holds."""
_MOST_OBJECTS = 200_000
_UNSEEDED = 2**64
"""With no seed, NumPy draws one of 128 bits."""
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_PLAIN = (str, bytes, bytearray, int, float, complex, type(None), type(...), range)
_Members = list[tuple[object, Any]]


class Identity(NamedTuple):
    """The name under which a function judges in a study, and what it is recognised by there."""

    name: str
    digests: set[str]

    @classmethod
    def of(cls, function: object, study: Study) -> "Identity":
        """Find the judge that is this function, or else the first free name, such as "lambda 2".

        A judge with no fingerprint is taken to be the function of its name.
        """
        stem, digests = name_of(function), fingerprint(function)
        if study.is_unused():
            return cls(stem, digests)
        kinds = {judge.name: judge.kind for judge in study.judges(who_replied=True).values()}
        stored = study.fingerprints()
        for name, kind in kinds.items():
            is_numbered = kind == "function" and re.fullmatch(rf"{re.escape(stem)} \d+", name)
            if (name == stem or is_numbered) and stored.get(name, digests) <= digests:
                return cls(name, stored.get(name, digests))
        names = (f"{stem} {k}" if k > 1 else stem for k in count(1))
        return cls(next(name for name in names if name not in kinds), digests)

    @contextmanager
    def kept(self, function: object, study: Study) -> Iterator[None]:
        """Store the fingerprint, and at the end take out the parts that changed meanwhile."""
        study.keep_fingerprint(self.name, self.digests)
        try:
            yield
        finally:
            with suppress(OSError):  # On a full disk the first stays.
                study.keep_fingerprint(self.name, self.digests & fingerprint(function))


def name_of(function: object) -> str:
    inner = getattr(function, "func", function)  # That of a partial
    return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


def fingerprint(function: object) -> set[str]:
    """Digest all that can be reached from a function, a partial, a method or a callable object."""
    parts: dict[str, Any] = defaultdict(sha256)
    seen: dict[int, tuple[str, object]] = {}  # It keeps each value alive, so no id is used twice.
    waiting = deque([(function, "", 0)])
    while waiting and len(seen) < _MOST_OBJECTS:
        value, part, depth = waiting.popleft()
        if id(value) in seen:
            parts[part].update(ascii(f"as in {seen[id(value)][0]}").encode())
            continue
        seen[id(value)] = part, value
        label, members = _described(value)
        parts[part].update(ascii(label).encode())
        is_split = depth < _DEEPEST and len(members) <= _WIDEST
        for key, member in members:
            inner = f"{part}/{key}" if is_split else part
            if isinstance(member, _PLAIN):
                parts[inner].update(f"{_spelt(member)},".encode())
            else:
                waiting.append((member, inner, depth + 1 if is_split else _DEEPEST))
    digests = (sha256(ascii(part).encode() + state.digest()) for part, state in parts.items())
    return {digest.hexdigest()[:16] for digest in digests}


def _described(value: Any) -> tuple[str, _Members]:
    """Return a label for a value, and what it holds, each under a key."""
    if isinstance(value, ModuleType):
        return value.__name__, []
    if isinstance(value, CodeType):
        return f"{value.co_code.hex()} {value.co_names}", [("constants", value.co_consts)]
    if isinstance(value, FunctionType):
        return value.__name__, _of_function(value)
    if isinstance(value, type):
        methods = {} if _is_library(value.__module__) else vars(value)
        named = [(k, v) for k, v in methods.items() if k == "__call__" or not k.startswith("__")]
        return value.__name__, [*named, ("bases", value.__bases__)]
    if isinstance(value, list | tuple | deque):
        # The length is in each key, so a list that grows loses all its parts.
        return str(len(value)), [((k, len(value)), member) for k, member in enumerate(value)]
    if isinstance(value, set | frozenset):
        return str(sorted(map(_spelt, list(value)))), []
    if isinstance(value, dict):
        items: _Members = [(_spelt(key), member) for key, member in list(value.items())]
        return str([key for key, _ in items]), items
    if isinstance(value, np.random.Generator):  # Its state changes, but its seed does not.
        seeds: Any = value.bit_generator.seed_seq
        is_seeded = np.max(getattr(seeds, "entropy", _UNSEEDED)) < _UNSEEDED
        return f"{seeds.entropy} {seeds.spawn_key}" if is_seeded else "unseeded", []
    return "object", [("class", type(value)), *_of_object(value)]


def _spelt(value: object) -> str:
    """Write a plain value or a key in the same way in every process. An object has an address."""
    if isinstance(value, bytes | bytearray):
        return sha256(value).hexdigest()
    if isinstance(value, int):  # Python refuses to write a huge one in decimal.
        return hex(value)
    if isinstance(value, tuple):
        return f"({','.join(map(_spelt, value))})"
    return ascii(value) if isinstance(value, (*_PLAIN, np.generic, Enum)) else type(value).__name__


def _of_function(function: FunctionType) -> _Members:
    """Return a function's defaults and closure, and the code and globals of a user's own."""
    code = function.__code__
    members: _Members = [("defaults", function.__defaults__), ("keywords", function.__kwdefaults__)]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            members.append((name, cell.cell_contents))
        except ValueError:  # The variable has no value yet.
            continue
    if _is_library(function.__globals__.get("__name__", "")):
        return [*members, ("name", f"{function.__module__}.{function.__qualname__}")]
    names = dict.fromkeys(_names_in(code))
    used = [(name, function.__globals__[name]) for name in names if name in function.__globals__]
    return [*members, ("code", code), *used]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _of_object(value: Any) -> _Members:
    """Take an object apart as pickle does. One that refuses, such as a lock, has its attributes."""
    try:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        pieces = reducer(value) if reducer else value.__reduce_ex__(4)
        if not isinstance(pieces, str):
            return list(enumerate(list(p) if isinstance(p, Iterator) else p for p in pieces[1:]))
    except Exception:  # A library may raise any kind.
        pieces = None
    wrapped = getattr(value, "__func__", getattr(value, "fget", None))
    return [("name", pieces), ("wraps", wrapped), ("attributes", getattr(value, "__dict__", None))]


def _is_library(module: str) -> bool:
    """Return whether a module is installed. Its code and its globals are then not followed."""
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    is_built_in = module in sys.builtin_module_names
    return module != "__main__" and (is_built_in or path.startswith(_LIBRARIES))
