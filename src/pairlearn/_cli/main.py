"""The `pairlearn` command, and how its errors and warnings reach the user."""

import errno
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import current_thread, main_thread
from typing import Any

import click

from pairlearn._cli.analyze import analyze
from pairlearn._cli.ask import ask
from pairlearn._cli.audit import audit
from pairlearn._cli.collect import collect
from pairlearn._cli.demo import demo
from pairlearn._cli.evaluate import evaluate
from pairlearn._cli.fit import fit
from pairlearn._cli.inspect import inspect
from pairlearn._cli.leaderboard import leaderboard
from pairlearn._cli.predict import predict
from pairlearn._cli.report import report
from pairlearn._cli.study import study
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
        with _cleaning_up(), warnings.catch_warnings():
            warnings.simplefilter("default", PairlearnWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except InputError as error:
                raise _BadInput(harmless(str(error))) from error
            except (click.ClickException, click.Abort, click.exceptions.Exit):
                raise
            except Exception as error:
                if _is_closed_pipe(error):  # click ends quietly on this one.
                    raise BrokenPipeError(errno.EPIPE, "Broken pipe") from error
                if ctx.params["traceback"]:
                    raise
                raise click.ClickException(harmless(_unexpected(error))) from error


class _Stopped(BaseException):
    """A signal asks the process to end."""


@contextmanager
def _cleaning_up() -> Iterator[None]:
    """Remove temporary files on the way out, and then die of the signal as usual."""

    def stop(number: int, _: object) -> None:
        raise _Stopped(number)

    known = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP"))
    deadly = [number for number in known if number and signal.getsignal(number) == signal.SIG_DFL]
    try:
        with ExitStack() as handlers:
            for number in deadly if current_thread() is main_thread() else ():
                handlers.callback(signal.signal, number, signal.signal(number, stop))
            yield
    except _Stopped as stopped:
        signal.raise_signal(stopped.args[0])
        raise SystemExit(128 + stopped.args[0]) from None  # A container's first process lives on.


def _is_closed_pipe(error: Exception) -> bool:
    """Windows calls it an invalid argument. An error about a file has that file's name."""
    if not isinstance(error, OSError):
        return False
    return error.errno == errno.EPIPE or (error.errno == errno.EINVAL and error.filename is None)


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


for command in (
    demo,
    collect,
    ask,
    study,
    fit,
    predict,
    evaluate,
    inspect,
    report,
    suggest,
    audit,
    analyze,
    leaderboard,
):
    main.add_command(command)
