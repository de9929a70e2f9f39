"""Whole commands, with start-up, reading, plotting and saving, on small and large inputs"""

import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import header, row, timed
from spectral_slam_ros import World, simulate
from spectral_slam_ros.sim.arena import explored
from spectral_slam_ros.sim.systems import driven_pendulum, reduced_rank_hmm

COMMANDS = [
    "--help",
    "solve plaza1 -o out",
    "solve tables -o out",
    "convert tables bag",
    "solve bag -o out",
    "track bag -o out",
    "learn camera.npz -o visual.npz",
    "plan visual.npz -o policy.npz",
    "learn symbols.npz -o discrete.npz",
    "learn swing.csv -o kalman.npz --model kalman",
    "learn swing.csv -o online.npz --model online",
    "learn swing.csv -o feature.npz",
    "predict feature.npz swing.csv -o next.npy",
    "value swing.csv -o values.npy",
]


def run(options: Namespace) -> None:
    header("`spectral-slam`", "Seconds", "On ten times the input", "Its peak MB")
    with TemporaryDirectory() as small, TemporaryDirectory() as large:
        write_inputs(Path(small), 1, options.first_seed)
        write_inputs(Path(large), 10, options.first_seed)
        for command in COMMANDS:
            (_, quick), (peak, slow) = (
                timed(lambda c=command, f=folder: peak_of(c, f)) for folder in (small, large)
            )
            row(f"`{command}`", quick, slow, peak)


def peak_of(command: str, folder: str) -> int:
    """In MB. GNU time reports it, since a direct child would count this process's memory too."""
    program = ["time", "-f%M", sys.executable, "-m", "spectral_slam_ros", *command.split()]
    done = subprocess.run(program, cwd=folder, capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) // 1000


def write_inputs(folder: Path, size: int, seed: int) -> None:
    def table(name: str, names: str, *columns: object) -> None:
        rows = np.column_stack(columns)
        np.savetxt(folder / name, rows, "%.10g", ",", header=names, comments="")

    log = simulate(World(duration=300 * size), seed)[0]
    steps = 3000 * size
    (folder / "tables").mkdir()
    table("tables/ranges.csv", "time,beacon,range", log.range_times, log.beacons, log.ranges)
    table("tables/odometry.csv", "time,x,y,yaw", log.odometry_times, log.odometry)
    swing = driven_pendulum(steps, seed)
    drive = explored(steps=steps, seed=seed)
    seen = swing.observations
    table("swing.csv", "action,x,y,reward", swing.actions, seen, seen[:, 1])
    np.savez(folder / "symbols.npz", observations=reduced_rank_hmm(steps, seed).observations)
    names = ("observations", "actions", "rewards")
    np.savez(folder / "camera.npz", **{name: getattr(drive, name) for name in names})
