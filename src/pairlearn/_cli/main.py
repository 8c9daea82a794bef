"""The `pairlearn` command, and how its errors and warnings reach the user."""

import errno
import sys
import warnings
from contextlib import suppress
from typing import Any

import click

from pairlearn._cli.audit import audit
from pairlearn._cli.demo import demo
from pairlearn._cli.evaluate import evaluate
from pairlearn._cli.fit import fit
from pairlearn._cli.inspect import inspect
from pairlearn._cli.predict import predict
from pairlearn._cli.report import report
from pairlearn._cli.suggest import suggest
from pairlearn._cli.terminal import harmless, say
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import PairlearnWarning
from pairlearn._version import __version__

_M_ARENA_MAX = -8


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", PairlearnWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except InputError as error:
                raise _BadInput(harmless(str(error))) from error
            except (click.ClickException, click.Abort, click.exceptions.Exit):
                raise
            except Exception as error:
                closed_pipe = isinstance(error, OSError) and error.errno == errno.EPIPE
                if closed_pipe or ctx.params["traceback"]:
                    raise
                raise click.ClickException(harmless(_unexpected(error))) from error


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}", err=True)


def _unexpected(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'The output'} can't be written: {error.strerror}."
    if isinstance(error, ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}. For the details, run pairlearn --traceback ..."


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pairlearn")
@click.option("--traceback", is_flag=True, help="Show the details of an unexpected error.")
def main(traceback: bool) -> None:
    """Learn ordinary predictors from answers about pairs.

    Start with `pairlearn demo`, which leaves example files behind.
    """
    if sys.platform == "linux":
        _spare_addresses()


def _spare_addresses() -> None:
    """glibc reserves 64 MiB for each thread. It uses little of that, but `ulimit -v` counts all."""
    import ctypes
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        with suppress(AttributeError):  # Another C library
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


for command in (demo, fit, predict, evaluate, inspect, report, suggest, audit):
    main.add_command(command)
