"""A spectral start for when the range matrix is never full: join small maps into one.

Each half-overlapping window of the drive gives a local map of the beacons heard in it. Every
window needs a rotation and a shift to agree with the others. With a rotation written as a
complex number the agreement is linear, and the best rotations are an eigenvector.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.geometry import square
from spectral_slam_ros.slam.interpolation import Windows
from spectral_slam_ros.slam.multilateration import multilaterate
from spectral_slam_ros.slam.path import Path
from spectral_slam_ros.slam.readings import Readings

TWIST = 0.1  # radians by which dead reckoning is trusted to bend within one window
CLEAR_GAP = 12.0


@dataclass(frozen=True)
class Sightings:
    """Beacons as windows saw them, relative to each window's centre."""

    window: Array
    beacon: Array
    places: Array  # (2, S): the better place, and its mirror image
    variance: Array
    clear: Array  # whether the window alone tells the two apart


def join(readings: Readings, drive: Path, length: float, noise: float) -> tuple[Path, float]:
    """Poses at the centres of the windows, and the gyro bias that their rotations show."""
    tilings = [Windows(drive, length, phase) for phase in (0.5, 0.0)]
    times = np.concatenate([windows.centres.times for windows in tilings])
    stamps, slots = np.unique(times, return_inverse=True)
    centres = drive.at(stamps)
    seen = _sight(readings, drive, tilings, np.split(slots, [tilings[0].count]), noise)
    rotation, shift, bias = _synchronize(seen, centres, drive, length)
    return Path(stamps, shift, centres.yaw + np.angle(rotation)), bias


def _sight(
    readings: Readings, drive: Path, tilings: list[Windows], slots: list[Array], noise: float
) -> Sightings:
    xy, travel = drive.at(readings.times).xy, np.interp(readings.times, drive.times, drive.travel)
    parts = []
    for windows, slot in zip(tilings, slots, strict=True):
        runs = Runs(readings.beacons * windows.count + windows.locate(travel)[0])
        found = multilaterate(runs, xy, readings.ranges, (2 * noise) ** 2 + readings.slack)
        beacon, window = np.divmod(runs.keys, windows.count)
        places = np.stack([found.best, found.rival]) - windows.centres.xy[window]
        misfit = np.maximum(found.cost / runs.sizes, 0.25)
        variance = (
            found.variance * misfit + TWIST**2 * (square(places[0]) + windows.length**2 / 8) / 4
        )
        clear = found.gap > CLEAR_GAP * misfit + 0.5 * found.cost
        sharp = (runs.sizes >= 6) & (found.variance * misfit < 0.02 * runs.mean(readings.ranges**2))
        parts.append([a[..., sharp] for a in (slot[window], beacon, places, variance, clear)])
    return Sightings(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


def _synchronize(
    seen: Sightings, centres: Path, drive: Path, length: float
) -> tuple[Array, Array, float]:
    """Each window's rotation and shift, and the steady drift of the rotations."""
    count, durations = len(centres.times), np.diff(centres.times)
    pivots = drive.at(centres.times[:-1] + durations / 2).xy
    links, each = np.arange(count - 1), np.arange(len(seen.window))
    size = 2 * count + seen.beacon.max(initial=0) + 1

    def equations(*terms: tuple[Array, Array | float]) -> sparse.csr_matrix:
        """One row an item, from (unknown, coefficient) pairs."""
        unknowns = np.stack([unknown for unknown, _ in terms], axis=1)
        values = np.stack([np.broadcast_to(value, len(unknowns)) for _, value in terms], axis=1)
        starts = np.arange(len(unknowns) + 1) * len(terms)
        return sparse.csr_matrix((values.ravel(), unknowns.ravel(), starts), (len(unknowns), size))

    # Unknowns: rotation and shift of window w at 2w and 2w + 1, then the beacons.
    meet = equations(
        (2 * links, pivots - centres.xy[:-1]),
        (2 * links + 1, 1.0),
        (2 * links + 2, centres.xy[1:] - pivots),
        (2 * links + 3, -1.0),
    ) / (TWIST * length / 4)
    rotation, drift = np.ones(count, complex), 0.0
    place, trust = seen.places[0], seen.clear * 1.0
    for _ in range(8):
        follow = equations((2 * links, np.exp(1j * drift * durations)), (2 * links + 2, -1.0))
        gain = np.sqrt(trust / seen.variance)
        agree = equations(
            (2 * seen.window, gain * place),
            (2 * seen.window + 1, gain),
            (2 * count + seen.beacon, -gain),
        )
        system = sparse.vstack([meet, follow / TWIST, agree])
        rotation, shift, beacons = _best_rotations(system.conj().T @ system, rotation, length)
        if count > 1:
            drift = float(np.angle(rotation[1:] / rotation[:-1]).sum() / durations.sum())

        # Once a beacon has a place, it also settles the sightings that were ambiguous.
        misses = square(
            shift[seen.window] + rotation[seen.window] * seen.places - beacons[seen.beacon]
        )
        side = np.argmin(misses, axis=0)
        placed = np.bincount(seen.beacon, trust, len(beacons))[seen.beacon] > 0
        place = seen.places[side, each]
        trust = placed / (1 + misses[side, each] / seen.variance / 2)
    return rotation, shift, -drift


def _best_rotations(normal: sparse.spmatrix, rotation: Array, length: float) -> tuple[Array, ...]:
    """Inverse iteration to the smallest eigenvector, then shifts and beacons for its phases."""
    turning = np.arange(len(rotation)) * 2
    rest = np.setdiff1d(np.arange(normal.shape[0]), turning)
    # The ridge fixes the free origin, and the beacons that no window has placed.
    ridge = np.full(normal.shape[0], 1e-8 / length**2)
    ridge[turning] = 1e-6
    normal = (normal + sparse.diags(ridge)).tocsc()
    inverse, pull = _factor(normal), np.zeros(normal.shape[0], complex)
    for _ in range(10):
        pull[turning] = rotation
        rotation = inverse.solve(pull)[turning]
        rotation /= np.maximum(abs(rotation), 1e-300)
    others = normal[rest]
    positions = _factor(others[:, rest]).solve(-(others[:, turning] @ rotation))
    return rotation, positions[: len(rotation)], positions[len(rotation) :]


def _factor(matrix: sparse.spmatrix) -> sparse.linalg.SuperLU:
    """Windows come first and in order, so the natural order without pivoting fills in least."""
    return splu(matrix.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
