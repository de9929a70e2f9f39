"""Whether the robot keeps to one plane."""

import numpy as np

from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Parameters
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS, LEVER_ARM, SQUARED_HEIGHTS, TAG_HEIGHT
from spectral_slam_ros.slam.selection.select import log_bayes_factor

SPACE_MARGIN = 3.0  # a log Bayes factor; less than usual, as flattening is the worse mistake
STRETCHES = 60  # of the way, that the score test compares
CLEAR = 4.0  # standard deviations of its statistic


def may_climb(planar: Fit) -> bool:
    """A score test for wheels on a ramp: do the beacons agree, in places, that it is not level?

    A change of height changes each range in proportion to its inverse. Multipath does not, and
    differs from beacon to beacon, so only products of two beacons' residuals count.
    """
    estimate, ranges = planar.estimate, planar.estimate.problem.ranges
    odometry, beacons = estimate.problem.odometry, len(estimate.problem.placed)
    stretch = (odometry.travel_at(ranges.time) / odometry.travel[-1] * STRETCHES).astype(int)
    errors = np.clip(estimate.ranges.residual / planar.noise.total, -2 * OUTLIER, 2 * OUTLIER)
    pull = errors * estimate.problem.shares(planar.noise) / ranges.range
    scores = np.bincount(stretch * beacons + ranges.beacon, pull, (STRETCHES + 1) * beacons)
    scores = scores.reshape(-1, beacons)
    squares = (scores**2).sum(axis=1)
    agreement = (scores.sum(axis=1) ** 2 - squares).sum()
    return bool(agreement > CLEAR * np.sqrt(2 * abs((squares**2).sum() - (scores**4).sum())))


def favours_space(spatial: Fit, planar: Fit) -> bool:
    """A bare tag's z also soaks up its share of the multipath, which the evidence takes for a gain.

    The noise levels allow for that share, so they have to fall too, unless a survey holds z firm.
    """
    estimate = spatial.estimate
    held = estimate.prior.vehicle.has_odometry or estimate.prior.is_solid
    quieter = spatial.noise.total < 0.8 * planar.noise.total
    return (held or quieter) and log_bayes_factor(spatial, planar) > SPACE_MARGIN


def lifted(planar: Fit, prior: Prior) -> Guess:
    """A planar fit as a guess in space."""
    estimate, parameters = planar.estimate, raised(planar.estimate.parameters, prior, planar.noise)
    path = estimate.trajectory.within(3)
    path.positions[2] = estimate.parameters.scalar(TAG_HEIGHT) - parameters[LEVER_ARM][2].mean()
    beacons = np.where(estimate.problem.heard, parameters[BEACONS], np.nan)
    return Guess("the planar fit", path, beacons=beacons, anchored=True, parameters=parameters)


def raised(planar: Parameters, prior: Prior, noise: Noise) -> Parameters:
    """The same parameters in space, with any unknown beacon above the tag."""
    parameters, count = prior.mean.copy(), len(planar.ids)
    for term in parameters.layout.terms:
        if term.vector:
            parameters[term][:2, : planar.layout[term].count] = planar[term]
        elif prior.variance[term].any():
            parameters[term][: planar.layout[term].count] = planar[term]
    rise = np.sqrt(planar[SQUARED_HEIGHTS]) + 2 * noise.total  # zero would be a saddle
    np.copyto(parameters[BEACONS][2, :count], rise, where=~prior.firm[2, :count])
    return parameters
