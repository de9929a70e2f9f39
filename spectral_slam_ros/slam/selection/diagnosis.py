"""Why a log gave no map: the faults that show in the raw data, whatever the fit made of them."""

import numpy as np

from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.screening import roughness

BIN = 1.0  # seconds
LONGEST_DELAY = 60  # bins


def diagnose(odometry: Trajectory, ranges: Ranges) -> str:
    """Compares the robot's speed with how fast its ranges change. Empty if they agree."""
    ranges = ranges.by_beacon()
    edges = np.arange(odometry.times[0], odometry.times[-1], BIN)
    speed = odometry.travel_at(edges + BIN / 2) - odometry.travel_at(edges - BIN / 2)
    ranges = ranges[ranges.time < edges[-1]]
    if len(ranges) < 50:
        return ""
    runs = Runs(ranges.beacon * len(edges) + ((ranges.time - edges[0]) // BIN).astype(int))
    beacon, time, mean = runs.keys // len(edges), runs.mean(ranges.time), runs.mean(ranges.range)
    near = (np.diff(beacon) == 0) & (np.diff(time) < 3 * BIN)
    if near.sum() < 20:
        return ""
    changes = abs(np.diff(mean))[near]
    rates, bins = changes / np.maximum(np.diff(time)[near], BIN), runs.keys[1:][near] % len(edges)
    if np.quantile(changes, 0.75) < 4 * roughness(ranges):  # they show no motion to compare
        return ""

    ratio = np.quantile(rates, 0.85) / (np.quantile(speed[bins], 0.9) + 1e-300)
    if not 0.15 < ratio < 2:
        pace = (
            f"{ratio:.3g} times as fast as the odometry moves"
            if ratio < 1e6
            else "while the odometry stands still"
        )
        return f"the ranges change {pace}; check the odometry, and the units of both"
    if speed.std() < 0.2 * speed.mean():  # a steady speed shows no delay
        return ""
    reach = min(LONGEST_DELAY, len(edges) // 3)  # further apart, too little would overlap
    lags = np.arange(-reach, reach + 1)
    shifted = (speed[np.clip(bins - lag, 0, len(speed) - 1)] for lag in lags)
    scores = (
        np.array([np.mean((s - s.mean()) * rates) / (s.std() + 1e-300) for s in shifted])
        / rates.std()
    )
    best = int(np.argmax(scores))
    if abs(lags[best]) > 1 and scores[best] > max(0.3, 6 / len(rates) ** 0.5, 1.5 * scores[reach]):
        return (
            f"the ranges seem to be stamped {lags[best] * BIN:.0f} s after the odometry; "
            "synchronize the clocks, or set range_delay"
        )
    return ""
