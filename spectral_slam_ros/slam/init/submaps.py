"""Submap alignment: a spectral initial guess for when the range matrix is never full.

Each half-overlapping window of the odometry gives a submap of the beacons heard in it. Every
submap needs a rotation and a translation to agree with the others. With a rotation written as a
complex number the agreement is linear, and the best rotations are an eigenvector (angular
synchronization; Singer, 2011).
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import heading, points, square
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.init.interpolation import Windows
from spectral_slam_ros.slam.init.multilateration import multilaterate

BEND = 0.1  # radians by which dead reckoning is trusted to bend within one window
CLEAR_GAP = 30.0  # chi-squared by which a landmark beats its mirror image, to count from the start
ROUNDS = 8  # of reweighting, at most


@dataclass(frozen=True)
class Landmarks:
    """Beacons as the submaps have them, relative to each window's centre."""

    window: Array
    beacon: Array
    places: Array  # (2, S): the better place, and its mirror image
    variance: Array
    clear: Array  # whether the window alone tells the two apart


def align_submaps(
    ranges: Ranges, odometry: Trajectory, length: float, noise: float
) -> tuple[Trajectory, float]:
    """Poses at the centres of the windows, and the gyro bias that their rotations show."""
    tilings = [Windows(odometry, length, phase) for phase in (0.5, 0.0)]
    times = np.concatenate([windows.centres.times for windows in tilings])
    stamps, slots = np.unique(times, return_inverse=True)
    centres = odometry.at(stamps)
    seen = _landmarks(ranges, odometry, tilings, np.split(slots, [tilings[0].count]), noise)
    rotation, shift, bias = _synchronize(seen, centres, odometry, length)
    positions = np.array([shift.real, shift.imag, *centres.positions[2:]])
    return Trajectory(stamps, positions, centres.yaw + np.angle(rotation)), bias


def _landmarks(
    ranges: Ranges, odometry: Trajectory, tilings: list[Windows], slots: list[Array], noise: float
) -> Landmarks:
    positions = odometry.positions_at(ranges.time)[:2]
    travel = odometry.travel_at(ranges.time)
    parts = []
    for windows, slot in zip(tilings, slots, strict=True):
        runs = Runs(ranges.beacon * windows.count + windows.locate(travel)[0])
        found = multilaterate(runs, positions, ranges.range, (2 * noise) ** 2 + ranges.variance)
        beacon, window = np.divmod(runs.keys, windows.count)
        places = points(np.stack([found.best.T, found.mirrored.T])) - windows.centres.xy[window]
        misfit = np.maximum(found.cost / runs.sizes, 0.25)
        bending = BEND**2 * (square(places[0]) + windows.length**2 / 8) / 4
        variance = found.variance * misfit + bending
        clear = found.gap > CLEAR_GAP * misfit + 0.5 * found.cost
        sharp = (runs.sizes >= 6) & (found.variance * misfit < 0.02 * runs.mean(ranges.range**2))
        parts.append([a[..., sharp] for a in (slot[window], beacon, places, variance, clear)])
    return Landmarks(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


def _synchronize(
    seen: Landmarks, centres: Trajectory, odometry: Trajectory, length: float
) -> tuple[Array, Array, float]:
    """Each window's rotation and shift, and the gyro bias that makes the rotations drift."""
    count, durations = len(centres.times), np.diff(centres.times)
    pivots = odometry.at(centres.times[:-1] + durations / 2).xy
    each = np.arange(len(seen.window))
    size = 2 * count + seen.beacon.max(initial=0) + 1
    # The unknowns: rotation and shift of window w at 2w and 2w + 1, then the beacons.
    neighbours = 2 * np.arange(count - 1) + np.arange(4)[:, None]
    observed = np.stack([2 * seen.window, 2 * seen.window + 1, 2 * count + seen.beacon])
    one, gain = np.ones(count - 1), 4 / (BEND * length)
    meet = gain * np.stack([pivots - centres.xy[:-1], one, centres.xy[1:] - pivots, -one])

    rotation, drift = np.ones(count, complex), 0.0
    place, trust = seen.places[0], seen.clear * 1.0
    for _ in range(ROUNDS):
        follow = np.stack([heading(drift * durations), -one]) / BEND
        agree = np.stack(np.broadcast_arrays(place, 1, -1)) * np.sqrt(trust / seen.variance)
        equations = [(neighbours, meet), (neighbours[::2], follow), (observed, agree)]
        before = rotation
        rotation, shift, beacons = _best_rotations(equations, size, rotation, length)
        if count > 1:
            drift = float(np.angle(rotation[1:] / rotation[:-1]).sum() / durations.sum())
        if np.angle(rotation / before / (rotation / before).mean()).std() < BEND / 10:
            break

        # Once a beacon has a place, it also settles the landmarks that were ambiguous.
        there = shift[seen.window] + rotation[seen.window] * seen.places
        errors = square(there - beacons[seen.beacon])
        side = np.argmin(errors, axis=0)
        placed = np.bincount(seen.beacon, trust, len(beacons))[seen.beacon] > 0
        place = seen.places[side, each]
        trust = placed / (1 + errors[side, each] / seen.variance / 2)
    return rotation, shift, -drift


def _best_rotations(
    equations: list[tuple[Array, Array]], size: int, rotation: Array, length: float
) -> tuple[Array, Array, Array]:
    """Inverse iteration to the smallest eigenvector, then the shifts and beacons for its phases.

    Each group of equations is a pair of arrays (terms, equations): unknowns and coefficients.
    """
    turning = slice(0, 2 * len(rotation), 2)
    every = np.arange(size)
    blocks = [np.broadcast_arrays(u[:, None], u, c.conj()[:, None] * c) for u, c in equations]
    row, column, value = (np.concatenate([block[k].ravel() for block in blocks]) for k in range(3))
    # The ridge fixes the free origin, and the beacons that no window has placed.
    ridge = np.full(size, 1e-8 / length**2)
    ridge[turning] = 1e-6
    cells = np.append(row, every), np.append(column, every)
    normal = sparse.csc_matrix((np.append(value, ridge), cells), (size, size))

    inverse, target = _factor(normal), np.zeros(size, complex)
    for _ in range(10):
        target[turning] = rotation
        rotation = inverse.solve(target)[turning]
        rotation /= np.maximum(abs(rotation), 1e-300)

    # An overwhelming weight holds the rotations while the rest is solved for.
    hold = np.zeros(size)
    hold[turning] = 1e9 * value.real.max(initial=1)
    normal.setdiag(normal.diagonal() + hold)
    target[turning] = rotation
    solved = _factor(normal).solve(hold * target)
    return rotation, solved[1 : 2 * len(rotation) : 2], solved[2 * len(rotation) :]


def _factor(matrix: sparse.csc_matrix) -> SuperLU:
    """Windows come first and in order, so the natural order without pivoting fills in least."""
    return splu(matrix, permc_spec="NATURAL", diag_pivot_thresh=0, relax=1, panel_size=4)
