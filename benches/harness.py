"""Registering, timing and reporting comparisons."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

HEADER = "| name | measure | stumprank | against | result | target | met |\n" + "|---" * 7 + "|"


@dataclass(frozen=True)
class Row:
    """One figure, with the bound that it should meet."""

    measure: str
    ours: str
    against: str
    result: float
    at_least: float | None = None
    at_most: float | None = None

    def markdown(self, name: str) -> str:
        target, met = "", None
        if self.at_least is not None:
            target, met = f"≥ {self.at_least:g}", self.result >= self.at_least
        elif self.at_most is not None:
            target, met = f"≤ {self.at_most:g}", self.result <= self.at_most
        verdict = {None: "", True: "yes", False: "NO"}[met]
        cells = (name, self.measure, self.ours, self.against, f"{self.result:.4g}", target, verdict)
        return f"| {' | '.join(cells)} |"


Comparison = Callable[[], Iterator[Row]]
COMPARISONS: dict[str, Comparison] = {}


def comparison(function: Comparison) -> Comparison:
    """Make a generator of rows runnable by its name."""
    COMPARISONS[function.__name__] = function
    return function


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The shortest wall time of `repeats` runs, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s" if seconds >= 10 else f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def speedup(measure: str, ours: float, peer: str, theirs: float, at_least: float | None) -> Row:
    return Row(measure, duration(ours), f"{peer} {duration(theirs)}", theirs / ours, at_least)


def resident_bytes(field: str) -> int:
    """This process's `VmRSS` or `VmHWM` (its peak), on Linux."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def peak_growth(work: Callable[[], Any]) -> int:
    """How far `work` raises resident memory. Use it inside `in_fresh_process`."""
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    work()
    return resident_bytes("VmHWM") - before


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    """Run a module-level function where no earlier work has left memory to reuse."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
