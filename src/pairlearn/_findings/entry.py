"""A shim, until `__init__.pyi` takes `analyze` from `analysis`."""

from pairlearn._findings.analysis import analyze as analyze
