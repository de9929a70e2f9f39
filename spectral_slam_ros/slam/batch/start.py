"""From an initial guess to an estimate: in the prior's metre and frame, with beacons placed."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.transform import Transform, align
from spectral_slam_ros.geometry.vectors import spread
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.init.attitude import with_body_frame
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.init.headings import fit_gyro
from spectral_slam_ros.slam.init.multilateration import NLOS_SKEW, Fixes, multilaterate
from spectral_slam_ros.slam.models.losses import skewed
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.odometry import TURN_SCALE, WHEEL_SCALE, shows_turn_scale
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import (
    BEACONS,
    RANGE_SCALE,
    distances,
    slant_range,
)

FEWEST_RANGES = 8  # to place a beacon
TOO_STILL = "the robot has hardly moved; drive a few metres, with a turn"


@dataclass(frozen=True)
class BeaconFixes:
    """Each beacon, multilaterated afresh from a sample of its ranges along an estimated path."""

    runs: Runs  # its keys are the beacons that have any
    tags: Array  # (d, R)
    distances: Array
    variance: Array
    shares: Array  # of an independent measurement
    found: Fixes

    @staticmethod
    def along(estimate: Estimate, noise: Noise) -> "BeaconFixes":
        sample, keyframes, increments = estimate.problem.sample
        tags = estimate.tags(sample, keyframes, increments)
        lengths = distances(estimate.parameters, sample)
        runs, variance = Runs(sample.beacon), noise.variance(sample)
        stride = np.bincount(estimate.problem.available.beacon)[runs.keys] / runs.sizes
        share = noise.share(sample)
        shares = np.minimum(runs.spread(stride), 1 / share) * estimate.problem.shares_of(
            sample, noise
        )
        return BeaconFixes(
            runs,
            tags,
            lengths,
            variance,
            shares,
            multilaterate(runs, tags, lengths, variance, NLOS_SKEW),
        )

    def residuals(self, beacons: Array) -> Array:
        """Whitened (R,), if the beacons were at these places (d, G)."""
        lengths = slant_range(self.tags - self.runs.spread(beacons))
        return (lengths - self.distances) / np.sqrt(self.variance)

    def cost(self, beacons: Array) -> Array:
        residuals = self.residuals(beacons)
        return self.runs.sum(skewed(residuals, True).cost(residuals**2) * self.shares)

    @property
    def usable(self) -> Array:
        """Whether the ranges hold a beacon to an arc much shorter than its ring."""
        tight = self.found.variance < 0.1 * self.runs.mean(self.distances**2)
        return tight & (self.runs.sizes >= FEWEST_RANGES)


def start_from(guess: Guess, problem: Problem, prior: Prior, noise: Noise) -> Estimate:
    keyframes = guess.trajectory.at(problem.times)
    if prior.vehicle.has_odometry and not shows_turn_scale(problem.odometry, problem.increments):
        prior = prior.with_variance(TURN_SCALE, 0)
    parameters = (guess.parameters or prior.mean).within(prior.mean)
    prior = with_body_frame(prior, parameters)
    if guess.parameters is None:
        parameters[RANGE_SCALE], parameters[WHEEL_SCALE] = guess.range_scale, 1.0
        fit_gyro(parameters, prior, problem.odometry, keyframes)
    fixes = BeaconFixes.along(
        Estimate(problem, prior.motion.states(keyframes), parameters, prior), noise
    )
    beacons, placed = parameters[BEACONS], np.zeros(len(parameters.ids), bool)
    placed[fixes.runs.keys], beacons[:, fixes.runs.keys] = fixes.usable, fixes.found.best
    if guess.beacons is not None:
        np.copyto(beacons, guess.beacons, where=~np.isnan(guess.beacons))
        placed |= ~np.isnan(guess.beacons[0]) & (not prior.vehicle.has_odometry)

    scale, onto, common = 1.0, Transform.identity(len(beacons)), prior.known & placed
    if not guess.anchored and common.any():
        given = np.where(prior.firm, prior.mean[BEACONS], beacons)
        scale, onto = _similarity(beacons[:, common], given[:, common])
    if prior.variance.scalar(RANGE_SCALE) == 0:
        scale = parameters.scalar(RANGE_SCALE) / prior.mean.scalar(RANGE_SCALE)
    beacons[:] = np.where(
        prior.firm | ~placed & prior.known, prior.mean[BEACONS], onto(beacons * scale)
    )
    parameters[RANGE_SCALE] /= scale
    parameters[WHEEL_SCALE] /= scale
    parameters = prior.imposed_on(parameters)

    problem = problem.placing(placed | prior.known)
    if problem.heard.sum() < 2:
        raise NotObservable(TOO_STILL)
    states = prior.motion.states(keyframes.scaled(scale).moved(onto))
    return Estimate(problem, states, parameters, prior, problem.revisits(states))


def _similarity(source: Array, target: Array) -> tuple[float, Transform]:
    """The scale, then transform, that bring points on to others. One point gives only a shift."""
    sizes = spread(source), spread(target)
    scale = float(np.clip(sizes[1] / sizes[0], 0.5, 2)) if min(sizes) > 0 else 1.0
    return scale, align(source * scale, target)
