"""What a tag without odometry cannot see: the mirror, and its side of the beacons' plane."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spectral_slam_ros.geometry.vectors import is_flat, principal_axes
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.gauss_newton import Fit, optimize
from spectral_slam_ros.slam.models.range import BEACONS, LEVER_ARM
from spectral_slam_ros.slam.selection.select import EITHER_SIDE, Proposal

THIN = 0.15  # of the beacons' widest spread; any thicker leaves no mirror image to speak of


def other_side(fit: Fit) -> Iterator[Proposal]:
    estimate, anchors = fit.estimate, fit.estimate.anchors
    dimension = len(anchors)
    if dimension == 2 or anchors.shape[1] < 3:
        return
    deviations, axes = principal_axes(anchors)
    if deviations[0] > THIN * deviations[-1]:
        return
    normal, middle = axes[:, :1], anchors.mean(axis=1, keepdims=True)
    mirror = np.eye(dimension) - 2 * normal @ normal.T
    keyframes, parameters = estimate.keyframes, estimate.parameters.copy()
    keyframes = replace(keyframes, positions=mirror @ (keyframes.positions - middle) + middle)
    beacons = mirror @ (parameters[BEACONS] - middle) + middle
    np.copyto(parameters[BEACONS], beacons, where=~estimate.prior.known)
    rival = replace(estimate, states=estimate.prior.motion.states(keyframes), parameters=parameters)
    bound = 0.0 if is_flat(anchors) else np.inf  # then antenna delays would decide it
    yield Proposal(partial(optimize, rival, fit.noise), -bound, bound, EITHER_SIDE)


def shows_mirror(estimate: Estimate) -> bool:
    """Whether a survey, or three given lever arms, tell a bare tag's map from its mirror image."""
    prior = estimate.prior
    arms = prior.mean[LEVER_ARM][:2, ~prior.variance[LEVER_ARM].any(axis=0)]
    return any(p.shape[1] >= 3 and not is_flat(p) for p in (estimate.anchors[:2], arms))


def shows_space(estimate: Estimate) -> bool:
    """Whether a spatial map is determined. Beacons in one plane leave the tag's height free to
    absorb any stretch of their map, unless they are surveyed or too many to lie on one conic."""
    beacons = estimate.parameters[BEACONS][:, estimate.problem.heard]
    thinnest, _, widest = principal_axes(beacons)[0]
    given = estimate.prior.vehicle.has_odometry or estimate.anchors.shape[1] >= 3
    return bool(given or beacons.shape[1] > 5 or thinnest > THIN * widest)


def shows_side(estimate: Estimate) -> bool:
    """Whether a bare tag's beacons are far from one plane, and any survey says which way is up."""
    said = estimate.prior.firm[2].any() or not estimate.anchors.size
    return bool(said) and not is_flat(estimate.parameters[BEACONS][:, estimate.problem.heard])
