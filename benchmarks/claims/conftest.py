"""Simulation studies that assert the docs' claims about coverage and accuracy: `make claims`.

They take the tests' fixtures, and are too slow to run with the tests.
"""

from tests.conftest import *  # noqa: F403
