"""Stable dynamics from scarce data: squared error added to least squares (thesis Eq. 7.6)"""

from argparse import Namespace

import numpy as np
from statsmodels.datasets import sunspots

from benchmarks.common import header, row, timed
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import moment, regress
from spectral_slam_ros.linalg.stability import spectral_radius, stabilize
from spectral_slam_ros.linalg.svd import factor
from spectral_slam_ros.sim.systems import dynamic_texture


def run(options: Namespace) -> None:
    header(
        "Data",
        "States",
        "Least squares: radius",
        "Ours: radius",
        "Added error, %",
        "Seconds",
        "LB-1: added error, %",
    )
    years = sunspots.load_pandas().data["SUNACTIVITY"].to_numpy()[:26]
    row(
        "Sunspots, 18 windows of 9 years",
        7,
        *compare(np.lib.stride_tricks.sliding_window_view(years, 9), 7),
    )
    frames = dynamic_texture(120, options.first_seed).observations.reshape(120, -1)
    for size in (10, 20, 30, 40):
        row("Texture, 120 frames", size, *compare(frames - frames.mean(axis=0), size))


def compare(rows: Array, size: int) -> list[object]:
    """On the thesis's states: the leading singular directions of the observations."""
    states = factor(rows.T, size)[1].T
    before, after = states[:-1], states[1:]
    plain = regress(before, after, 0).T
    second = moment(before, before)
    ours, seconds = timed(lambda: stabilize(plain, second))
    least, *others = (
        ((after - before @ a.T) ** 2).sum() for a in (plain, ours, stabilize(plain, second, True))
    )
    added = [100 * (error / least - 1) for error in others]
    return [
        f"{spectral_radius(plain):.4f}",
        f"{spectral_radius(ours):.4f}",
        added[0],
        seconds,
        added[1],
    ]
