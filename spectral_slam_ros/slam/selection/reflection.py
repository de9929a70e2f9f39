"""The proposal of the map's mirror image. It has the same ranges: only the turns differ."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform, align
from spectral_slam_ros.geometry.vectors import is_flat, principal_axes, wrap
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.gauss_newton import Fit, optimize
from spectral_slam_ros.slam.data.odometry import heading_jitter
from spectral_slam_ros.slam.init.headings import fit_gyro, mirror_image, reflected
from spectral_slam_ros.slam.models.losses import MOTION_LOSS_SCALE
from spectral_slam_ros.slam.models.odometry import GYRO_BIAS, debiased
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.selection.select import Proposal

MANY_TURNS = 25  # increments
SLIGHTEST_TURN = 0.1  # rad; turning back may miss the way it came by this much
STRAIGHT = "the drive is too straight to tell the map from its mirror image; drive an L or a loop"
UNTELLING = (
    "the odometry's turns fit the map and its mirror image alike; "
    "drive on with sharper turns, and check the odometry and the clocks"
)


def reflection(fit: Fit) -> Iterator[Proposal]:
    if is_anchored(fit.estimate):
        return
    rival = mirrored(fit.estimate)
    wrong = (rival.motion_errors(fit.noise)[:, -1] > MOTION_LOSS_SCALE) & (
        abs(rival.motion[-1].residual) > 0.2
    )
    if wrong.sum() > MANY_TURNS:  # no refit recovers so much
        return
    # On a straight drive the two are alike by symmetry, and any gap between them is noise.
    bound = np.inf if _shows_a_turn(fit) else 0.0
    yield Proposal(
        partial(optimize, rival, fit.noise, coarse=True),
        -bound,
        bound,
        STRAIGHT if is_straight(fit.estimate) else UNTELLING,
    )


def is_straight(estimate: Estimate) -> bool:
    path = estimate.problem.odometry if estimate.prior.vehicle.has_odometry else estimate.keyframes
    width, length = principal_axes(path.positions[:2])[0]
    return bool(width < 0.2 * length)


def is_anchored(estimate: Estimate) -> bool:
    """Whether known beacons settle the mirror by themselves."""
    anchors = estimate.anchors[:2]
    return anchors.shape[1] >= 3 and not is_flat(anchors)


def mirrored(estimate: Estimate) -> Estimate:
    """Reflected, and then moved back on to any anchors."""
    odometry, anchors, prior = estimate.problem.odometry, estimate.anchors, estimate.prior
    keyframes, parameters = mirror_image(estimate.keyframes, odometry), estimate.parameters.copy()
    back = align(reflected(anchors), anchors) if anchors.size else Transform.identity(len(anchors))
    np.copyto(parameters[BEACONS], back(reflected(parameters[BEACONS])), where=~prior.known)
    fit_gyro(parameters, prior, odometry, keyframes)
    return replace(
        estimate, states=prior.motion.states(keyframes.moved(back)), parameters=parameters
    )


def _shows_a_turn(fit: Fit) -> bool:
    """Whether dead reckoning leaves its line by more than its own drift. Reversing does not."""
    estimate, noise, odometry = fit.estimate, fit.noise, fit.estimate.problem.odometry
    steady: Trajectory = debiased(odometry, estimate.parameters.scalar(GYRO_BIAS)).at(
        estimate.problem.times
    )
    chords = np.diff(steady.xy)
    blur = estimate.motion_variances(noise)[0, :, 0] / (abs(chords) ** 2 + 1e-300)
    moving = (blur < 0.2**2) & (abs(np.diff(steady.yaw)) < 1)
    lines, blur = np.angle(chords[moving] ** 2), blur[moving]  # doubled angles ignore reversing
    times = (steady.times[1:] + steady.times[:-1])[moving] / 2
    walk = np.clip(heading_jitter(odometry), noise.turn_per_second, 2 * noise.turn_per_second)
    for lag in (2**k for k in range(8) if 2**k < len(lines)):
        bend = wrap(lines[lag:] - lines[:-lag]) / 2
        drift = walk**2 * (times[lag:] - times[:-lag]) + blur[lag:] + blur[:-lag]
        squared = bend**2 / (drift + SLIGHTEST_TURN**2 / 25)
        # One sharp turn will do, or many that each hardly stand out.
        if squared.max() > 30 or squared.mean() > 1.3 + 6 * (lag / len(bend)) ** 0.5:
            return True
    return False
