"""Recordings from other people's robots, beside their targets: position errors in metres"""

import csv
from argparse import Namespace
from collections.abc import Callable
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from benchmarks.common import header, row
from spectral_slam_ros import (
    InputError,
    NotObservable,
    Solution,
    read_log,
    read_survey,
    read_truth,
    solve,
    track,
)
from spectral_slam_ros.geometry.trajectory import interpolate
from spectral_slam_ros.geometry.transform import align
from spectral_slam_ros.slam.data.log import Truth

Case = dict[str, str]  # a row of targets.csv


def run(options: Namespace) -> None:
    folder = options.data / "field"
    with (folder / "targets.csv").open() as file:
        cases = [case for case in csv.DictReader(file) if options.only in case["log"]]
    header(
        "Log", "Surveyed", "Target", "`solve`", "Met",
        "`track`", "Share of the log", "Within twice the target",
    )  # fmt: skip
    with Pool() as pool:
        for cells in pool.starmap(measure, [(folder / case["log"], case) for case in cases], 1):
            row(*cells)


def measure(folder: Path, case: Case) -> list[object]:
    targets = [float(case[kind]) for kind in ("horizontal", "spatial") if case[kind]]
    solved, _ = attempt(solve, folder, case)
    tracked, share = attempt(track, folder, case)

    def text(errors: list[float]) -> str:
        return " / ".join(f"{error:.3f}" for error in errors[: len(targets)]) or "refused"

    def within(errors: list[float], factor: float) -> bool:
        return bool(errors) and all(e <= factor * t for e, t in zip(errors, targets, strict=False))

    return [
        case["log"], case["surveyed"], text(targets),
        text(solved), "yes" if within(solved, 1) else "no",
        text(tracked), f"{share:.0%}", "yes" if within(tracked, 2) and share >= 0.5 else "no",
    ]  # fmt: skip


def attempt(method: Callable[..., Solution], folder: Path, case: Case) -> tuple[list[float], float]:
    """The errors, and the share of the log's time that has poses."""
    own_frame = (folder / "survey.csv").exists()  # such a survey is not in the truth's frame
    surveyed = case["surveyed"] == "yes"
    survey = folder / ("survey.csv" if own_frame else "truth_beacons.csv")
    try:
        log, known = read_log(folder), read_survey(survey) if surveyed else None
        found = method(log, known=known)
    except (InputError, NotObservable):
        return [], 0.0
    mirrors = [False, True] if not surveyed and not len(log.odometry_times) else [False]
    fits = mirrors if own_frame or not surveyed else [None]
    errors = min((errors_of(found, read_truth(folder), fit) for fit in fits), key=lambda e: e[1])
    return errors, min(np.ptp(found.times) / np.ptp(log.range_times), 1)


def errors_of(found: Solution, truth: Truth, mirror: bool | None) -> list[float]:
    """Horizontal and spatial RMSE, after one rigid fit unless `mirror` is None."""
    true_path = truth.path.T if truth.z is None else np.vstack([truth.path.T, truth.z])
    shared = (found.times >= truth.times[0]) & (found.times <= truth.times[-1])
    true_path = interpolate(found.times[shared], truth.times, true_path)
    path = found.positions[shared, : len(true_path)].T
    if mirror is not None:
        path = align(path, true_path, mirror, upright=False)(path)
    squares = ((path - true_path) ** 2).mean(axis=1)
    return [float(np.sqrt(squares[:2].sum())), float(np.sqrt(squares.sum()))]
