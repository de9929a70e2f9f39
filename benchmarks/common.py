"""Time, memory, and tables in Markdown."""

import os
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import TypeVar

Result = TypeVar("Result")


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The result, and the least of some timings."""
    times = []
    for _ in range(repeats):
        started = perf_counter()
        result = work()
        times.append(perf_counter() - started)
    return result, min(times)


def cpu_seconds(pid: int) -> float:
    """Of a running process and its children."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    own = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(cpu_seconds, _children(pid)))


def peak_megabytes(pid: int) -> float:
    """Likewise. Unlike getrusage, this leaves out what the parent held."""
    own = int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000
    return own + sum(map(peak_megabytes, _children(pid)))


def _children(pid: int) -> list[int]:
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def row(*cells: object) -> None:
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def header(*cells: object) -> None:
    row(*cells)
    row(*["---"] * len(cells))
