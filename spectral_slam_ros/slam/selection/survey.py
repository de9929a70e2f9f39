"""Whether a saved map or a survey belongs to the site that the robot is on.

A fit cannot tell from within. A mirrored survey fits every range, and around a wrong beacon the
calibration bends until they do. So the site is also mapped from scratch. Each way of laying the
known beacons on that map, mirrored or not, is an explanation, in which a beacon either matches or
is a stray. Their evidence decides. Points are complex numbers here.
"""

from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import rows, square
from spectral_slam_ros.geometry.vectors import is_flat
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.evidence import MARGIN, rank
from spectral_slam_ros.slam.models.range import SQUARED_HEIGHTS

AUDITED = 6400  # ranges, at most, that are mapped from scratch
MOST_PIVOTS = 12  # beacons whose pairs are tried, to lay one map on the other
MOST_STRETCH = 1.25
CAREFUL, ROUGH = 0.004, 0.015  # errors of a survey, as shares of the beacons' spread
STRAY_CHANCE = 0.05

ELSEWHERE = "not where the map or survey has them; is it this site's, with the right ids and units?"
MIRRORED = (
    "the known beacons are the mirror image of what the odometry shows; "
    "check that y is to the left of x in both"
)


class Finding(NamedTuple):
    """With neither agreement nor an objection, the data could not tell."""

    agrees: bool = False
    objection: str = ""
    sharp: bool = False  # whether the map from scratch was precise enough to show any stray
    strays: tuple[str, ...] = ()  # the few that are out of place, where the rest agree
    heights: float = 0.0  # the prior deviation that the squared heights needed, if any


def audit(known: BeaconMap, blind: Belief) -> Finding:
    """Heights are passed on, because a fit around surveyed beacons that lacks them goes astray."""
    heights = float(blind.prior.variance[SQUARED_HEIGHTS].max() ** 0.5)
    return compare_maps(known, blind.beacon_map())._replace(heights=heights)


def compare_maps(known: BeaconMap, found: BeaconMap) -> Finding:
    names = np.array([name for name in found.beacons if name in known.beacons])
    if len(names) < 3 or not found.noise:
        return Finding()
    given, seen = (np.array([m.beacons[name].xy for name in names]) for m in (known, found))
    variance = sum(
        np.array([m.beacons[n].local_deviation ** 2 for n in names]) for m in (known, found)
    )
    floor = (found.noise.total / 2) ** 2 + (CAREFUL * seen.std()) ** 2
    variance, sharp = 2 * variance + floor, bool(variance.max() < 4 * floor)
    metre = 0.005 + max(found.metre_deviation, known.metre_deviation)
    stray = np.log(STRAY_CHANCE / (4 * seen.std()) ** 2)

    matches, log_prior = _alignments(given, seen, variance, metre)
    evidences = np.maximum(matches, stray).sum(axis=1) + log_prior
    rough, rough_prior = _alignments(given, seen, variance + (ROUGH * seen.std()) ** 2, metre)
    intact = max(
        (matches.sum(axis=1) + log_prior).max(),
        (rough.sum(axis=1) + rough_prior).max() + np.log(STRAY_CHANCE),
    )
    flipped, flipped_prior = _alignments(given.conj(), seen, variance, metre)
    mirror = np.maximum(flipped, stray).sum(axis=1) + flipped_prior
    if mirror.max() > max(intact, evidences.max()) + MARGIN and 2 * (
        flipped[np.argmax(mirror)] < stray
    ).sum() < len(names):
        return Finding(objection=MIRRORED)
    if intact >= evidences.max():  # that is borne out once the mirror image falls
        one_line = is_flat(rows(np.array([beacon.xy for beacon in known.beacons.values()])).T)
        telling = one_line or mirror.max() < intact - MARGIN
        return Finding(agrees=telling, sharp=sharp and len(names) >= min(4, len(known.beacons)))

    best, rivals = rank(evidences)
    strays = matches < stray
    count = int(strays[best].sum())
    singled_out = len(names) - count >= 3 and (strays[rivals] >= strays[best]).all()
    if singled_out and count <= max(1, len(names) // 5) and evidences.max() > mirror.max():
        return Finding(agrees=True, sharp=True, strays=tuple(names[strays[best]].tolist()))
    if count <= 1 and len(names) < min(len(known.beacons), 5):  # more beacons may yet say which
        return Finding()
    which = f" ({', '.join(names[strays[best]])})" if singled_out and count < 6 else ""
    return Finding(
        objection=f"{max(count, 1)} or more of {len(names)} beacons{which} are {ELSEWHERE}"
    )


def _alignments(given: Array, seen: Array, variance: Array, metre: float) -> tuple[Array, Array]:
    """For the similarity that each pair of pivots gives: log likelihoods (P, N), and log priors.

    `metre` is the scale of the Student prior on its stretch.
    """
    pivots = np.unique(np.linspace(0, len(given) - 1, MOST_PIVOTS).round().astype(int))
    pairs = np.zeros((len(pivots) * (len(pivots) - 1) // 2, len(given)))
    for side in np.triu_indices(len(pivots), 1):
        pairs[np.arange(len(pairs)), pivots[side]] = 1
    weights = pairs
    for _ in range(3):  # the pair lays them roughly, then all that match refine it
        weights = weights / weights.sum(axis=1, keepdims=True)
        source, target = (xy - (weights @ xy)[:, None] for xy in (given, seen))
        ratio = (weights * target * source.conj()).sum(axis=1) / (
            (weights * square(source)).sum(axis=1) + 1e-300
        )
        stretch = np.clip(abs(ratio), 1 / MOST_STRETCH, MOST_STRETCH)
        similarity = stretch * np.exp(1j * np.angle(ratio))
        squared = square(source * similarity[:, None] - target) / variance
        weights = np.maximum(pairs, squared < 36) / variance
    return -squared / 2 - np.log(2 * np.pi * variance), -3 * np.log1p(
        (np.log(stretch) / metre) ** 2
    )
