"""The `pairlearn` command, and how its errors and warnings reach the user."""

import errno
import gc
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from threading import current_thread, main_thread
from typing import Any

import click

from pairlearn._cli.terminal import harmless, say
from pairlearn._utils.errors import InputError
from pairlearn._utils.warnings import PairlearnWarning
from pairlearn._version import __version__

JOBS = {
    "Try it": ("demo",),
    "Get answers": ("plan", "collect", "ask", "suggest", "study"),
    "Rank or mark the items that were compared": ("leaderboard",),
    "Predict new items": ("fit", "predict", "export"),
    "Describe a population": ("analyze",),
    "Check a model, or what the answers reveal": ("inspect", "report", "evaluate", "audit"),
}
"""Every command, under the heading that it has in `--help`."""
_MODULES = {name: name for names in JOBS.values() for name in names} | dict.fromkeys(
    ("evaluate", "export", "inspect", "predict", "report"), "saved_models"
)
"""The module of `_cli` that has each command. `--help` imports them all, so each must be light."""
_OBJECTS_A_COLLECTION = 50_000
_M_ARENA_MAX = -8


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Imports only the command that runs, and words its errors."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        names = [cmd_name] if cmd_name in _MODULES else _MODULES  # click suggests one from all.
        for name in names:
            self.add_command(getattr(import_module(f"pairlearn._cli.{_MODULES[name]}"), name))
        return super().get_command(ctx, cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for job, names in JOBS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(job):
                formatter.write_dl(
                    [(f"{each.name:<{width}}", each.get_short_help_str()) for each in commands]
                )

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
    """Return whether standard output was closed, which Windows calls an invalid argument."""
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

    Start with `pairlearn demo`, which leaves example files behind. For a command's options, run
    `pairlearn COMMAND --help`.
    """
    # Loading the libraries makes many objects and no garbage, so collecting often is a waste.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    if sys.platform == "linux":
        _spare_addresses()


def _spare_addresses() -> None:
    """Under `ulimit -v`, stop glibc from reserving 64 MiB of addresses for each thread."""
    import ctypes
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        with suppress(AttributeError):  # Another C library
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
