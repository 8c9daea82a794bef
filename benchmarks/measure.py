"""Timing a piece of work, and the memory that it adds. It needs Linux."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    accuracy: float = float("nan")


def megabytes(key: str = "VmHWM") -> float:
    """Return this process's peak resident memory or, for VmRSS, its present one."""
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


class Meter:
    """Measures the body of a `with`."""

    def __enter__(self) -> "Meter":
        Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
        self._before, self.start = megabytes("VmRSS"), time.perf_counter()
        return self

    def __exit__(self, *error: object) -> None:
        self._used = time.perf_counter() - self.start, megabytes() - self._before

    def cost(self, accuracy: float = float("nan")) -> Cost:
        return Cost(*self._used, float(accuracy))


def apart(work: Callable[..., Any], *given: Any) -> Any:
    """Run in a new process, which has no memory to reuse."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *given).result()


def median_of(repeats: int, work: Callable[..., Cost], *given: Any) -> Cost:
    return sorted(apart(work, *given) for _ in range(repeats))[repeats // 2]
