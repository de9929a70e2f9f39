"""Find the robot in a map, with no initial pose."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.planar import heading, square, wrap
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.data.ranges import Readings, jitter, screen
from spectral_slam_ros.slam.init.upgrade import is_collinear
from spectral_slam_ros.slam.models.belief import POSE, Belief
from spectral_slam_ros.slam.models.noise import OUTLIER, Noise, gentle_cost, gentle_weight
from spectral_slam_ros.slam.models.parameters import GYRO_BIAS, WHEEL_GAIN, Prior

HEADINGS = 24
PAIRS = 40
MOST_RANGES = 120
FEWEST_RANGES = 12
REACH = 60.0  # range deviations of the latest driving that are taken as rigid
CLEAR_GAP = 15.0
HEADING_DEVIATION = 0.25  # rad; the filter's linearization holds within this

SEARCHING = "the robot has not found itself in the map yet; drive a few metres, with a turn"


def locate(drive: Path, readings: Readings, prior: Prior, noise: Noise | None) -> Belief:
    """The belief at the end of a short drive. Raises `NotObservable` unless one pose stands out."""
    parameters = prior.mean.copy()
    readings = readings[prior.known[readings.beacons]]
    if len(readings) < FEWEST_RANGES:
        raise NotObservable("too few ranges are to beacons of the map")
    if noise is None:
        if len(readings) < 3 * FEWEST_RANGES:
            raise NotObservable(SEARCHING)
        rough = screen(readings, drive)[1]
        noise = Noise.first_guess(rough, REACH * rough, np.ptp(drive.times), jitter(drive))
    drive = drive.without_bias(parameters.values[GYRO_BIAS])
    behind = drive.travel[-1] - drive.travel_at(readings.times)
    recent = np.flatnonzero(behind <= max(REACH * noise.range, behind[-FEWEST_RANGES]))
    readings = readings[recent[:: -(len(recent) // MOST_RANGES + 1)]]

    # Each range as the robot sees it now: taken at `arms`, in its own frame.
    then, now = drive.at(readings.times), drive[-1]
    tags = (then.xy - now.xy) * parameters.values[WHEEL_GAIN] + heading(then.yaw) * parameters.tag
    arms = tags * np.exp(-1j * now.yaw)
    beacons = parameters.xy[readings.beacons]
    ranges = parameters.flat_ranges(readings.beacons, readings.ranges)
    age = now.times - readings.times
    variance = noise.range**2 + readings.slack + prior.variance.xy.real[readings.beacons]
    swing = noise.turn_variance(abs(then.yaw - now.yaw), age) * square(arms)
    variance += swing + (0.01 * ranges) ** 2 / 4

    xy, yaw = _candidates(arms, beacons, ranges, variance)
    xy, yaw, squared, information = _polish(xy, yaw, arms, beacons, ranges, variance)
    costs = gentle_cost(squared).sum(axis=1)
    best = np.argmin(costs)
    covariance = 2 * np.linalg.inv(information[best])  # the odometry's errors are not independent
    elsewhere = square(xy - xy[best]) > 9 * covariance[:2, :2].trace()
    elsewhere |= abs(wrap(yaw - yaw[best])) > 0.5
    rivals = elsewhere & (costs < costs[best] + CLEAR_GAP * (3 if is_collinear(beacons) else 1))
    fits = (squared[best] < OUTLIER**2).sum() >= max(FEWEST_RANGES, 0.65 * len(ranges))
    if rivals.any() or not fits or covariance[2, 2] > HEADING_DEVIATION**2:
        raise NotObservable(SEARCHING)

    variances = prior.variance.values[: parameters.first_height]
    joint = np.diag(np.append(np.zeros(POSE), np.where(np.isfinite(variances), variances, 0)))
    joint[:POSE, :POSE] = covariance
    return Belief(
        xy=complex(xy[best]),
        yaw=float(yaw[best]),
        parameters=parameters,
        covariance=joint,
        noise=noise,
        placed=prior.known,
        heights=prior.heights,
        tag_height=prior.tag_height,
    )


def _candidates(arms: Array, beacons: Array, ranges: Array, variance: Array) -> tuple[Array, Array]:
    """For each of a fan of headings, the best crossing of two range circles on either side."""
    yaw = np.linspace(-np.pi, np.pi, HEADINGS, endpoint=False)
    centres = beacons - heading(yaw)[:, None] * arms
    i, j = np.nonzero(np.triu(beacons[:, None] != beacons))
    if not len(i):
        raise NotObservable("only one beacon of the map is in reach")
    picks = np.random.default_rng(0).integers(len(i), size=PAIRS)
    i, j = i[picks], j[picks]
    base = centres[:, j] - centres[:, i]
    along = (ranges[i] ** 2 - ranges[j] ** 2) / (2 * square(base)) + 0.5
    aside = np.sqrt(np.maximum(ranges[i] ** 2 / square(base) - along**2, 0))
    crossings = centres[:, i] + base * np.stack([along + 1j * aside, along - 1j * aside])

    # One of a pair's two crossings is a mirror image, so keep the best and the best far from it.
    crossings = np.concatenate(crossings, axis=1)
    loose = 4 * variance + square(arms) * (np.pi / HEADINGS) ** 2
    misses = abs(crossings[..., None] - centres[:, None]) - ranges
    costs = gentle_cost(misses**2 / loose).sum(axis=2)
    each = np.arange(HEADINGS)
    first = crossings[each, np.argmin(costs, axis=1)]
    costs[square(crossings - first[:, None]) < 25 * loose.mean()] = np.inf
    return np.append(first, crossings[each, np.argmin(costs, axis=1)]), np.tile(yaw, 2)


def _polish(
    xy: Array, yaw: Array, arms: Array, beacons: Array, ranges: Array, variance: Array
) -> tuple[Array, Array, Array, Array]:
    """Robust Gauss-Newton from each candidate: poses, squared errors and information."""
    damping = np.diag([1 / ranges.mean() ** 2] * 2 + [1])
    for softness in (10.0, 3.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0):
        turned = heading(yaw)[:, None] * arms
        away = xy[:, None] + turned - beacons
        distance = np.maximum(abs(away), 1e-12)
        errors, away = ranges - distance, away / distance
        squared = errors**2 / variance
        slopes = np.stack([away.real, away.imag, (away * turned.conj()).imag], axis=1)
        weighted = slopes * (gentle_weight(squared / softness) / variance)[:, None]
        information = weighted @ slopes.transpose(0, 2, 1) + damping
        step = np.linalg.solve(information, weighted @ errors[..., None])[..., 0]
        xy, yaw = xy + step[:, 0] + 1j * step[:, 1], yaw + step[:, 2]
    return xy, yaw, squared, information
