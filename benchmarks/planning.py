"""Classic POMDP files, beside SARSOP"""

import re
import shutil
import subprocess
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.common import header, row, timed
from spectral_slam_ros import plan, read_pomdp
from spectral_slam_ros.sim.pomdp import true_return

SARSOP_SECONDS = 30


def run(options: Namespace) -> None:
    header(
        "File",
        "Seconds",
        "Lower bound",
        "Upper bound",
        "Ending",
        "True return",
        "SARSOP: seconds",
        "Lower",
        "Upper",
        "Seconds that we take to its bound",
    )
    files = (options.data / "pomdp").glob("*.pomdp")
    for path in sorted(files, key=lambda path: path.stat().st_size):
        row(path.stem, *measure(path))


def measure(path: Path) -> list[object]:
    pomdp, peer = read_pomdp(path), max(sarsop_progress(path), default=None)
    model, started, reached = pomdp.model(), perf_counter(), []

    def watch(stage: str) -> None:
        if peer and float(stage.split()[1].rstrip(",")) >= peer[1] - 1e-3:
            reached.append(perf_counter() - started)

    policy, seconds = timed(lambda: plan(model, progress=watch))
    mean, error = true_return(pomdp, policy, 2000 if pomdp.discount < 0.99 else 300)
    theirs = [f"{figure:.5g}" for figure in peer] if peer else ["not run"] * 3
    return [
        seconds,
        f"{policy.value():.5g}",
        f"{policy.upper:.5g}",
        policy.ending,
        f"{mean:.4g} ± {error:.2g}",
        *theirs,
        reached[0] if reached else "",
    ]


def sarsop_progress(path: Path) -> list[tuple[float, ...]]:
    """Its time, lower bound and upper bound as it goes; none unless `pomdpsol` is on the PATH."""
    if not shutil.which("pomdpsol"):
        return []
    with TemporaryDirectory() as scratch:
        command = ["pomdpsol", "--timeout", str(SARSOP_SECONDS), str(path.resolve())]
        output = subprocess.run(command, cwd=scratch, capture_output=True, text=True).stdout
    lines = re.findall(r"^ ([\d.]+) +\d+ +\d+ +(\S+) +(\S+)", output, re.MULTILINE)
    return [tuple(map(float, line)) for line in lines]
