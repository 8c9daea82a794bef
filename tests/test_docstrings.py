"""Each public name has numpydoc sections, and an example that prints what it shows."""

import doctest
import inspect
import re
from importlib import import_module
from importlib.util import find_spec

import pytest

from tests.media import EXTRAS

MODULES = "pairlearn", "pairlearn.metrics", "pairlearn.model_selection", "pairlearn.plots"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def public_names():
    for module in map(import_module, MODULES + ("pairlearn.torch",) * bool(find_spec("torch"))):
        marks = EXTRAS if module.__name__.endswith("torch") else []
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                yield pytest.param(value, id=f"{module.__name__}.{name}", marks=marks)


def docstrings(value):
    """Yield its own, and those of its public methods that the library defines."""
    yield value.__doc__ or ""
    for name, member in inspect.getmembers(value) if inspect.isclass(value) else ():
        if name[0] != "_" and str(getattr(member, "__module__", "")).startswith("pairlearn"):
            yield member.__doc__ or ""


@pytest.mark.parametrize("value", list(public_names()))
def test_the_examples_run(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in docstrings(value):
        example = doctest.DocTestParser().get_doctest(text, {}, value.__name__, None, 0)
        assert not doctest.DocTestRunner(optionflags=FLAGS).run(example).failed


@pytest.mark.parametrize("value", list(public_names()))
def test_there_is_an_example_and_each_parameter_is_described(value):
    text = inspect.getdoc(value)
    assert re.search(r"^Examples\n-{8}\n(.*\n)*>>> ", text, re.MULTILINE)
    if "Parameters\n-" not in text and inspect.isclass(value):
        return  # A result or an error, which users don't construct
    described = {
        name
        for line in re.findall(r"(?m)^([\w*, ]+)(?: :.*)?\n    ", text)
        for name in re.findall(r"\w+", line)
    }
    assert set(inspect.signature(value).parameters) <= described
