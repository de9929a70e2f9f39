"""Every feature through every interface: seconds on the small / the large input, and peak MB"""

import math
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import node_runs
from benchmarks.common import header, row, timed
from benchmarks.inputs import write_inputs
from benchmarks.node_runs import Cost

SIZES = (1, 10)
PATIENCE = 120  # seconds for one process


class Feature(NamedTuple):
    """Functions of `calls`, `node_runs` and `peers` with their arguments, and a command line."""

    call: str = ""
    command: str = ""
    node: str = ""
    peer: str = ""


def learning(file: str, kind: str, peer: str = "") -> Feature:
    call, command = f"learn {file} {kind}", f"learn {file} -o out.npz --model {kind}"
    return Feature(call, command, "" if kind == "discrete" else call, peer)


def reading(log: str, peer: str = "") -> Feature:
    return Feature(f"call read_log {log}", peer=peer)


FEATURES = {
    "Start up": Feature(command="--help", node="start_up"),
    "`solve plaza1`": Feature(command="solve plaza1 -o out"),
    "Solve": Feature("solve", "solve tables -o out", peer="gtsam batch"),
    "Track": Feature("track tables", "track bag -o out", "track bag", "gtsam incremental"),
    "Track: rclpy's floor": Feature(node="listen"),
    "Localize": Feature(
        "track tables site.yaml", "track bag -o out --map site.yaml", "track bag site.yaml"
    ),
    "Solve a drone": Feature("solve drone", "solve drone -o out"),
    "Track a drone": Feature("track drone", "track drone -o out", "track drone_bag"),
    "Solve a bare tag": Feature("solve walk", "solve walk -o out"),
    "Track a bare tag": Feature("track walk", "track walk -o out", "track walk_bag"),
    "Read tables": reading("tables", "pandas tables/ranges.csv tables/odometry.csv"),
    "Read sqlite3": reading("bag", "rosbags bag"),
    "Read MCAP": reading("mcap", "rosbags mcap"),
    "Read ROS 1": reading("ros1.bag", "rosbags ros1.bag"),
    "Read pyfg": reading("log.pyfg"),
    "Read .mat": reading("log.mat"),
    "Read a map": Feature("call load_map site.yaml"),
    "Write a bag": Feature("convert", "convert tables converted"),
    "Draw the report": Feature("report"),
    "Save path and map": Feature("save_results"),
    "Read experience, table": Feature("call read_experience swing.csv", peer="pandas swing.csv"),
    "Read experience, images": Feature("call read_experience camera.npz"),
    "Learn `visual`": learning("camera.npz", "visual", "fitted_q"),
    "Learn `discrete`": learning("symbols.npz", "discrete", "hmmlearn"),
    "Learn `kalman`": learning("short.csv", "kalman", "nfoursid"),
    "Learn `feature`": learning("swing.csv", "feature"),
    "Learn `kernel`": learning("short.csv", "kernel"),
    "Learn `online`": learning("swing.csv", "online"),
    "Predict": Feature("predict", "predict feature.npz swing.csv -o out.npy"),
    "Predict, with a plot": Feature(
        command="predict feature.npz swing.csv -o out.npy --plot out.png"
    ),
    "Value": Feature("value", "value swing.csv -o out.npy"),
    "Read .pomdp": Feature("call read_pomdp maze.pomdp"),
    "Plan, maze": Feature("plan maze.pomdp", "plan maze.pomdp -o out.npz", peer="sarsop"),
    "Plan, `visual`": Feature("plan policy.npz", "plan policy.npz -o out.npz", "plan"),
    "Plan, with a plot": Feature(command="plan policy.npz -o out.npz --plot out.png"),
    "Save a policy": Feature("save_policy"),
    "Load a policy": Feature("call load_agent policy.npz"),
    "Act 1,000 times": Feature("act", node="act"),
}


def run(options: Namespace) -> None:
    header("", "Python", "Command", "Node", "Peer")
    with TemporaryDirectory() as small, TemporaryDirectory() as large:
        folders = Path(small), Path(large)
        for folder, size in zip(folders, SIZES, strict=True):
            write_inputs(folder, size, options.first_seed)
        for name, feature in FEATURES.items():
            if options.only.lower() in name.lower():
                cells = [cell(*job, folders) for job in zip(INTERFACES, feature, strict=True)]
                row(name, *cells[:3], f"{feature.peer.split()[0]}: {cells[3]}" if cells[3] else "")


def cell(measure: Callable[..., Cost], words: str, folders: tuple[Path, Path]) -> str:
    if not words:
        return ""
    (quick, _), (slow, peak) = (measure(folder, *words.split()) for folder in folders)
    times = " / ".join(f"{s:.2g}" if s < 10 else f"{s:.0f}" for s in (quick, slow))
    return times.replace("inf", "gave up") + (f", {peak:.0f} MB" if peak else "")


def in_python(folder: Path, *words: str) -> Cost:
    return _printed(folder, "benchmarks.calls", *words)


def as_command(folder: Path, *words: str) -> Cost:
    (_, peak), seconds = timed(lambda: _process(folder, "spectral_slam_ros", *words))
    return seconds, peak


def in_node(folder: Path, name: str, *words: str) -> Cost:
    return getattr(node_runs, name)(folder, *words)


def by_peer(folder: Path, *words: str) -> Cost:
    return _printed(folder, "benchmarks.peers", *words)


INTERFACES = in_python, as_command, in_node, by_peer


def _printed(folder: Path, *words: str) -> Cost:
    output, peak = _process(folder, *words)
    return float(output or math.inf), peak


def _process(folder: Path, module: str, *words: str) -> tuple[str, float]:
    """Its output and peak MB. GNU time measures that, as a child of ours would count our memory."""
    command = ["time", "-f%M", "timeout", str(PATIENCE), sys.executable, "-m", module, *words]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 124):
        raise RuntimeError(f"{module} {' '.join(words)} failed:\n{done.stderr}")
    return done.stdout, int(done.stderr.split()[-1]) / 1000
