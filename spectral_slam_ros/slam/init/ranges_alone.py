"""A stand-in for odometry, for logs that have none (thesis 10.3.1).

The factorization needs no odometry; only the interpolation does, and time can take its place.
The spectral path then serves the refinement as a prior on smooth motion.
"""

from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory, interpolate
from spectral_slam_ros.geometry.vectors import is_flat
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.init.factorization import Factors, factorize
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.init.spectral import Initializer
from spectral_slam_ros.slam.models.odometry import GYRO_BIAS
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import CLOCK_DRIFT, RANGE_DELAY

Factored = tuple[Factors, Array, Array]  # with the times of its columns and its beacons

ADVICE = "without odometry it takes three beacons, not in line, and a drive that covers an area"


def prior(log: RangeLog, known: BeaconMap, settings: SlamSettings) -> Prior:
    """The ranges set the metre, and the path is the tag's. There is no gyro to be biased."""
    settings = replace(settings, scale_from="ranges", tag_offset=(0, 0))
    prior = Prior.of(log.ids, known, settings)
    prior.optional[RANGE_DELAY] = prior.optional[CLOCK_DRIFT] = False
    return prior.fixing(GYRO_BIAS, 0)


def spectral_guess(log: RangeLog, surveyed: Array) -> Guess:
    """The path at each range's stamp, facing nowhere, from the ranges alone."""
    times = np.unique(log.range_times)
    if len(log.ids) < 3 or len(times) < 20:
        raise NotObservable(ADVICE)
    try:
        found = _complete(log, times, surveyed) or _interpolated(log, times, surveyed)
    except NotObservable as error:
        raise NotObservable(f"{error.args[0]}; {ADVICE}") from None
    factors, stamps, beacons = found
    if (is_flat(factors.path) or factors.width < 5 * factors.misfit) and not factors.surveyed:
        raise NotObservable(f"the ranges show a standing robot or a straight drive; {ADVICE}")
    placed = np.full(surveyed.shape, np.nan)
    placed[:, beacons] = factors.beacons
    path = Trajectory(times, interpolate(times, stamps, factors.path), np.zeros(len(times)))
    return Guess(
        "ranges alone",
        path,
        factors.range_scale,
        placed,
        factors.surveyed,
        only=True,
        has_odometry=False,
    )


def _complete(log: RangeLog, times: Array, surveyed: Array) -> Factored | None:
    """The factors of the matrix as it is, if it is full and clean enough to need no smoothing."""
    if len(log.ids) < 4 or len(log.ranges) != len(log.ids) * len(times):
        return None
    matrix = np.zeros((len(log.ids), len(times)))
    matrix[log.beacons, np.searchsorted(times, log.range_times)] = log.ranges
    factors = factorize(matrix, surveyed)
    clean = factors.misfit < np.median(abs(np.diff(matrix))) / 2
    return (factors, times, np.arange(len(matrix))) if clean else None


def _interpolated(log: RangeLog, times: Array, surveyed: Array) -> Factored:
    still = np.zeros(len(times))
    steady = Trajectory(times, np.array([_speed(log) * (times - times[0]), still]), still)
    # Steady motion is only a rough model, however exact the ranges are.
    local = Initializer(steady, Ranges.along(steady, log), surveyed, 0.002 * log.ranges.mean())
    factors, columns, beacons = local.factored()
    return replace(factors, misfit=max(factors.misfit, 0.6 * local.noise)), columns.times, beacons


def facing_forward(path: Trajectory) -> Trajectory:
    """Ranges say nothing of the heading, so report the direction of travel."""
    return replace(path, yaw=np.angle(np.gradient(path.xy, path.times)))


def _speed(log: RangeLog) -> float:
    """About how fast the robot goes: a range changes fastest when it heads for the beacon."""
    rates = []
    for beacon in range(len(log.ids)):
        times, ranges = (values[log.beacons == beacon] for values in (log.range_times, log.ranges))
        lag = max(min(len(times) // 50, 20), 1)
        spans = np.maximum(times[lag:] - times[:-lag], 1e-6)
        rates.append(abs(ranges[lag:] - ranges[:-lag]) / spans)
    return max(float(np.quantile(np.concatenate([[0], *rates]), 0.8)), 1e-9)
