"""A map's mirror image gives the same ranges. Only the odometry's turns tell the two apart."""

from dataclasses import replace

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.planar import Motion, wrap
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.batch.gauss_newton import Fit, refine
from spectral_slam_ros.slam.data.ranges import jitter
from spectral_slam_ros.slam.init import upgrade
from spectral_slam_ros.slam.init.spectral import mirrored
from spectral_slam_ros.slam.models.noise import SLIP, Noise
from spectral_slam_ros.slam.models.parameters import GYRO_BIAS
from spectral_slam_ros.slam.selection.placement import Fitter

MIRROR_GAP = 15.0  # chi-squared by which a map must beat its mirror image
SLIGHTEST_TURN = 0.1  # rad; turning back may miss the way it came by this much
STRAIGHT = "the drive is too straight to tell the map from its mirror image; drive an L or a loop"


def better_mirror(fitter: Fitter, fit: Fit) -> Fit:
    """The fit or its mirror image, whichever the odometry clearly prefers."""
    estimate, noise, drive = fit.estimate, fit.noise, fitter.drive
    anchors = estimate.anchors
    if is_anchored(fit):
        return fit
    steady = drive.without_bias(estimate.parameters.values[GYRO_BIAS])
    if not _turns(steady.at(estimate.keys.times), noise, jitter(drive)):
        raise NotObservable(STRAIGHT)
    keys = mirrored(estimate.keys, drive)
    parameters = estimate.parameters.copy()
    back = Motion.fit(anchors.conj(), anchors) if len(anchors) else Motion()
    np.copyto(parameters.xy, back(parameters.xy.conj()), where=~estimate.prior.known)
    parameters.values[GYRO_BIAS] = drive.drift_from(keys)
    rival = replace(estimate, keys=keys.moved(back), parameters=parameters)

    # A drive that turns is settled at a glance: no refinement recovers so much.
    turns = rival.squared_errors(noise)[1][2::3]
    if turns[turns > SLIP].sum() > 1000 + len(turns):
        return fit
    rival, estimate = (refine(each, noise, settle=False).estimate for each in (rival, estimate))
    gap = rival.cost(noise) - estimate.cost(noise)
    if abs(gap) < MIRROR_GAP:
        raise NotObservable(STRAIGHT)
    return fit if gap > 0 else fitter.descend(rival, noise)


def is_anchored(fit: Fit) -> bool:
    """Whether known beacons settle the mirror by themselves."""
    anchors = fit.estimate.anchors
    return len(anchors) >= 3 and not upgrade.is_collinear(anchors)


def _turns(keys: Path, noise: Noise, roughness: float) -> bool:
    """Whether dead reckoning leaves its line by more than its own drift.

    Turning back is no turn.
    """
    chords = np.diff(keys.xy)
    times = (keys.times[1:] + keys.times[:-1]) / 2
    blur = noise.step_variance(abs(chords), 0, np.diff(keys.times)) / (abs(chords) ** 2 + 1e-300)
    moving = (blur < 0.2**2) & (abs(np.diff(keys.yaw)) < 1)
    lines = np.angle(chords[moving] ** 2)
    times = times[moving]
    blur = blur[moving]
    walk = np.clip(roughness, noise.turn_per_second, 2 * noise.turn_per_second)
    for lag in (2**k for k in range(8) if 2**k < len(lines)):
        bend = wrap(lines[lag:] - lines[:-lag]) / 2
        span = times[lag:] - times[:-lag]
        surprise = bend**2 / (walk**2 * span + blur[lag:] + blur[:-lag] + SLIGHTEST_TURN**2 / 25)
        # One sharp turn will do, or many that each hardly stand out.
        if surprise.max() > 30 or surprise.mean() > 1.3 + 6 * (lag / len(bend)) ** 0.5:
            return True
    return False
