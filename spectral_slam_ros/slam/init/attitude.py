"""Which way is up and which way the body faces, where no odometry says."""

from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import points, rows
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform
from spectral_slam_ros.geometry.vectors import is_flat, norm, principal_axes
from spectral_slam_ros.linalg import small
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.init.headings import reflected
from spectral_slam_ros.slam.init.range_matrix import range_matrix
from spectral_slam_ros.slam.models.parameters import Parameters
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS, LEVER_ARM


def levelling(path: Array, beacons: Array) -> Transform:
    """Ranges do not show gravity. Up is taken to be where the tag moves least, to the beacons."""
    if len(path) == 2:
        return Transform.identity(2)
    axes = principal_axes(beacons if is_flat(beacons) and beacons.shape[1] > 3 else path)[1]
    rotation = axes[:, ::-1].T.copy()
    rotation[2] *= np.sign(rotation[2] @ (beacons.mean(axis=1) - path.mean(axis=1)) or 1)
    return Transform(rotation, -rotation @ path.mean(axis=1))


def oriented(
    path: Trajectory, parameters: Parameters, ranges: Ranges, prior: Prior
) -> tuple[Trajectory, Parameters]:
    """The poses of a body with several tags, from the path of their middle.

    As complex numbers, each tag's offset from that path is its lever arm times exp(i yaw): a
    matrix of rank one. Three given lever arms also tell the map from its mirror image.
    """
    parameters, offsets = parameters.copy(), _offsets(path, parameters, ranges)
    arms = points(parameters[LEVER_ARM].T)
    if (arms == arms[0]).all():
        arms = np.linalg.eigh(offsets @ offsets.conj().T)[1][:, -1]
        facing = arms.conj() @ offsets
        forward = np.angle(np.gradient(path.xy) @ facing.conj())  # a body mostly moves forward
        arms *= abs(facing).mean() * np.exp(-1j * forward)
        parameters[LEVER_ARM][:2] = rows(arms).T
    middle = arms.mean()
    facing, mirrored = ((arms - middle).conj() @ each for each in (offsets, offsets.conj()))
    if abs(mirrored).sum() > 1.05 * abs(facing).sum() and not prior.known.any():
        facing, path = mirrored, replace(path, positions=reflected(path.positions))
        parameters[BEACONS] = reflected(parameters[BEACONS])
    yaw, positions = (
        np.unwrap(np.angle(np.convolve(facing, np.ones(3))[1:-1])),
        path.positions.copy(),
    )
    positions[:2] -= rows(middle * np.exp(1j * yaw)).T
    return Trajectory(path.times, positions, yaw), parameters


def _offsets(path: Trajectory, parameters: Parameters, ranges: Ranges) -> Array:
    """(tags, T) complex: one Gauss-Newton step from the path on each tag's own ranges."""
    sights = path.positions[:, None] - parameters[BEACONS][..., None]
    lengths, offsets = norm(sights) + 1e-9, []
    for tag in range(len(parameters.layout.tags)):
        excess = range_matrix(ranges[ranges.tag == tag], len(lengths), path.times) - lengths
        heard, excess = ~np.isnan(excess), np.nan_to_num(excess)
        weights = heard / (1 + (excess / LEVER_ARM.largest) ** 2)
        information, gradient = small.normal_equations(
            sights[:2] / lengths, weights, excess, lambda each: each.sum(axis=-2)
        )
        small.diagonal(information)[:] += 0.05
        offsets.append(points(small.solve(information, gradient[:, None])[:, 0].T))
    return offsets - np.mean(offsets, axis=0)


def with_body_frame(prior: Prior, parameters: Parameters) -> Prior:
    """Without odometry, only the lever arms say where the body is and which way it faces.

    Unless some are given, they are centred in place, and then one tag is held, and the
    bearing of the furthest.
    """
    arms, variance, mean = parameters[LEVER_ARM], prior.variance.copy(), prior.mean.copy()
    if prior.vehicle.has_odometry or not variance[LEVER_ARM].all():
        return prior
    arms -= arms.mean(axis=1, keepdims=True)
    apart = arms[:2] - arms[:2, :1]
    furthest = int(np.argmax(norm(apart)))
    variance[LEVER_ARM][:, 0] = variance[LEVER_ARM][
        np.argmin(abs(apart[:, furthest])), furthest
    ] = 0
    mean[LEVER_ARM] = arms
    return replace(prior, mean=mean, variance=variance)


def facing_forward(path: Trajectory) -> Trajectory:
    """A lone tag shows no heading, so it is given its direction of travel."""
    return replace(path, yaw=np.angle(np.gradient(path.xy, path.times)))
