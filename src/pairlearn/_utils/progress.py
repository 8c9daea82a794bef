"""A progress bar for long fits, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from pairlearn._utils.threads import in_this_thread

Progress: TypeAlias = Callable[[str, float], None]
"""Takes the name of the current stage and the share of the whole fit that is done."""

_QUIET_SECONDS = 5.0
_SHOWN: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def progress_display(verbose: bool) -> Iterator[Progress]:
    """Show a bar on a terminal or in a notebook. A log gets a line every few seconds instead.

    Inside another display, it uses that one.
    """
    if outer := _SHOWN.get():
        yield outer
    elif verbose:
        with _display() as progress, in_this_thread(_SHOWN, progress):
            yield progress
    else:
        yield lambda stage, done: None


@contextmanager
def _display() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield _log_lines()
        return
    with progress.Progress(
        progress.TextColumn("{task.description:<28}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
    ) as bar:
        task = bar.add_task("Preparing the features", total=1.0)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)


def _log_lines() -> Progress:
    last = time.monotonic()

    def report(stage: str, done: float) -> None:
        nonlocal last
        if time.monotonic() - last >= _QUIET_SECONDS:
            last = time.monotonic()
            print(f"{stage} ({done:.0%})", file=sys.stderr, flush=True)

    return report
