"""Global localization: the robot's pose in a map, from a short stretch and no initial pose."""

from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.vectors import dot, is_flat, wrap
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.odometry import Increment, Preintegration, heading_jitter
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.screening import screen
from spectral_slam_ros.slam.init.irls import descend
from spectral_slam_ros.slam.init.multilateration import multilaterate
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.evidence import rank
from spectral_slam_ros.slam.models.losses import OUTLIER, skewed
from spectral_slam_ros.slam.models.motion import position_variance
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import (
    BEACONS,
    COMMON_OFFSET,
    RANGE_DELAY,
    distances,
    linearize_ranges,
    tag_positions,
)

HEADINGS = 24
MOST_RANGES = 120
FEWEST_INLIERS = 12
REACH = 60.0  # range deviations of the latest driving that are taken as rigid
HEADING_DEVIATION = 0.25  # rad; the filter's linearization holds within this

SEARCHING = "the robot has not found itself in the map yet; drive a few metres, with a turn"


def relocalize(odometry: Trajectory, ranges: Ranges, prior: Prior, noise: Noise | None) -> Belief:
    """The belief at the odometry's end. Raises `NotObservable` unless one pose stands out."""
    ranges = ranges[prior.known[ranges.beacon]]
    if len(ranges) < FEWEST_INLIERS:
        raise NotObservable("too few ranges are to beacons of the map")
    if np.ptp(ranges.beacon) == 0:
        raise NotObservable("only one beacon of the map is in reach")
    ranges, rough = screen(ranges, odometry)
    if noise is None:
        if len(ranges) < 3 * FEWEST_INLIERS:
            raise NotObservable(SEARCHING)
        jitter = heading_jitter(odometry)
        noise = Noise.first_guess(rough, REACH * rough, np.ptp(odometry.times), jitter)
        noise = replace(noise, multipath=rough)  # until a solve shows that there is less
    behind = odometry.travel[-1] - odometry.travel_at(ranges.time)
    recent = np.flatnonzero(behind <= max(REACH * noise.total, behind[-FEWEST_INLIERS]))
    ranges = ranges[recent[:: -(len(recent) // MOST_RANGES + 1)]]
    back = Preintegration(odometry)(odometry.times[-1:], [0], ranges.time)
    variance = noise.variance(ranges) + prior.variance[BEACONS][0, ranges.beacon]
    variance += position_variance(prior.motion, back, noise) + (0.005 * ranges.range) ** 2

    def model(states: Array) -> tuple[Array, Array]:
        residuals, jacobian = linearize_ranges(prior.motion, states, back, prior.mean, ranges)
        return residuals, np.array(jacobian.state)

    seeds, together = _seeds(ranges, back, prior, variance), Runs(np.zeros(len(ranges)))
    widths = (10.0, 3.0, 1.0, 1.0, 1.0, 1.0)
    states, residuals, covariances = descend(model, seeds, together, variance, widths, np.inf)
    states, costs = states[..., 0], skewed(residuals, ranges.plausible).cost(residuals**2)
    # Beacons in line give a mirrored pose the same ranges, and errors in the map may favour it.
    dispersion = 3 if is_flat(prior.mean[BEACONS][:, ranges.beacon]) else 1
    best, rivals = rank(-costs.sum(axis=1) / 2 / dispersion)
    covariance = 2 * covariances[:, :, best, 0]  # the odometry's errors are not independent
    covariance /= noise.share(ranges).mean()
    *apart, turned = states[:, rivals] - states[:, best, None]
    distinct = (dot(apart, apart) > 9 * covariance[:-1, :-1].trace()) | (abs(wrap(turned)) > 0.5)
    inliers = abs(residuals[best]) < OUTLIER
    far = back.distance >= back.distance.max() / 2  # these are what shows the heading
    fits = inliers.sum() >= max(FEWEST_INLIERS, 0.65 * len(ranges)) and inliers[far].mean() > 0.5
    if distinct.any() or not fits or covariance[-1, -1] > HEADING_DEVIATION**2:
        raise NotObservable(SEARCHING)

    # The robot may not be calibrated as it was when the map was made.
    loose = prior.freeing(RANGE_DELAY, 0.1).freeing(COMMON_OFFSET, noise.total)
    size, variances = len(covariance), np.nan_to_num(loose.variance.values, posinf=0)
    joint = np.diag(np.append(np.zeros(size), variances))
    joint[:size, :size] = covariance
    centre = prior.positions[:, prior.known].mean(axis=1)
    return Belief(
        states[:, best].copy(), prior.mean.copy(), joint, noise, prior, prior.known, centre
    )


def _seeds(ranges: Ranges, back: Increment, prior: Prior, variance: Array) -> Array:
    """(n, 2 HEADINGS, 1): for each of a fan of headings, the position and its mirror image.

    Given the heading, moving each beacon against the tag's own motion leaves a multilateration.
    """
    parameters, yaw = prior.mean, np.linspace(-np.pi, np.pi, HEADINGS, endpoint=False)
    origin = [0.0] * parameters.layout.dimension
    tags = tag_positions(prior.motion, [*origin, yaw[:, None]], back, parameters, ranges)
    anchors = parameters[BEACONS][:, None, ranges.beacon] - tags
    loose = variance + dot(tags, tags) * (np.pi / HEADINGS) ** 2 / 3
    lengths = np.tile(distances(parameters, ranges.beacon, ranges.range), HEADINGS)
    runs = Runs(np.repeat(np.arange(HEADINGS), len(ranges)))
    found = multilaterate(runs, anchors.reshape(len(origin), -1), lengths, loose.ravel())
    return np.vstack([np.hstack([found.best, found.mirrored]), np.tile(yaw, 2)])[..., None]
