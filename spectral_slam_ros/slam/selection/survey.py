"""Whether a saved map or a survey belongs to the site that the robot is on.

A fit cannot tell from within. A mirrored survey fits every range, and around a wrong beacon the
calibration bends until they do. So the site is also mapped from scratch. Each way of laying the
known beacons on that map, mirrored or not, is an explanation, in which a beacon either matches or
is a stray. Their evidence decides. Points are complex numbers here.
"""

from itertools import compress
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


class Alignments(NamedTuple):
    """Ways of laying N known beacons on a map, P of them."""

    matches: Array  # (P, N) log likelihoods that the beacons are where they are given
    log_priors: Array  # (P,)
    stray: float  # the log likelihood of a beacon that is anywhere else

    @property
    def strays(self) -> Array:
        return self.matches < self.stray

    @property
    def log_evidences(self) -> Array:
        return np.maximum(self.matches, self.stray).sum(axis=1) + self.log_priors

    @property
    def without_strays(self) -> float:
        """The best log evidence if every beacon has to match."""
        return float((self.matches.sum(axis=1) + self.log_priors).max())


def compare_maps(known: BeaconMap, found: BeaconMap) -> Finding:
    names = [name for name in found.beacons if name in known.beacons]
    if len(names) < 3 or not found.noise:
        return Finding()
    given, seen = (np.array([m.beacons[name].xy for name in names]) for m in (known, found))
    deviations = np.array([[m.beacons[n].local_deviation for n in names] for m in (known, found)])
    own = (deviations**2).sum(axis=0)
    floor = (found.noise.total / 2) ** 2 + (CAREFUL * seen.std()) ** 2
    variance, metre = 2 * own + floor, 0.005 + max(found.metre_deviation, known.metre_deviation)

    direct, mirrored = (_alignments(xy, seen, variance, metre) for xy in (given, given.conj()))
    rough = _alignments(given, seen, variance + (ROUGH * seen.std()) ** 2, metre)
    intact = max(direct.without_strays, rough.without_strays + np.log(STRAY_CHANCE))
    best, mirror = direct.log_evidences.max(), mirrored.log_evidences.max()
    mostly_mirrored = mirrored.strays[np.argmax(mirrored.log_evidences)].mean() < 0.5
    if mirror > max(intact, best) + MARGIN and mostly_mirrored:
        return Finding(objection=MIRRORED)
    if intact < best:
        return _strays(direct, names, len(known.beacons), unmirrored=best > mirror)
    # The known beacons stand, which is borne out once their mirror image falls.
    one_line = is_flat(rows(np.array([beacon.xy for beacon in known.beacons.values()])).T)
    sharp = own.max() < 4 * floor and len(names) >= min(4, len(known.beacons))
    return Finding(agrees=bool(one_line or mirror < intact - MARGIN), sharp=bool(sharp))


def _strays(direct: Alignments, names: list[str], known: int, unmirrored: bool) -> Finding:
    """Names a few strays that every close alignment agrees on, and objects to anything else."""
    best, rivals = rank(direct.log_evidences)
    strays = tuple(compress(names, direct.strays[best]))
    agreed = len(names) - len(strays) >= 3 and (direct.strays[rivals] >= direct.strays[best]).all()
    if agreed and unmirrored and len(strays) <= max(1, len(names) // 5):
        return Finding(agrees=True, sharp=True, strays=strays)
    if len(strays) <= 1 and len(names) < min(known, 5):  # more beacons may yet say which
        return Finding()
    which = f" ({', '.join(strays)})" if agreed and len(strays) < 6 else ""
    count = f"{max(len(strays), 1)} or more of {len(names)}"
    return Finding(objection=f"{count} beacons{which} are {ELSEWHERE}")


def _alignments(given: Array, seen: Array, variance: Array, metre: float) -> Alignments:
    """A similarity from each pair of pivots. `metre` scales a Student prior on its stretch."""
    pivots = np.unique(np.linspace(0, len(given) - 1, MOST_PIVOTS).round().astype(int))
    pairs = np.zeros((len(pivots) * (len(pivots) - 1) // 2, len(given)))
    for side in np.triu_indices(len(pivots), 1):
        pairs[np.arange(len(pairs)), pivots[side]] = 1
    weights = pairs
    for _ in range(3):  # the pair lays them roughly, then all that match refine it
        weights = weights / weights.sum(axis=1, keepdims=True)
        source, target = (xy - (weights @ xy)[:, None] for xy in (given, seen))
        ratio = (weights * target * source.conj()).sum(axis=1)
        ratio /= (weights * square(source)).sum(axis=1) + 1e-300
        stretch = np.clip(abs(ratio), 1 / MOST_STRETCH, MOST_STRETCH)
        similarity = stretch * np.exp(1j * np.angle(ratio))
        squared = square(source * similarity[:, None] - target) / variance
        weights = np.maximum(pairs, squared < 36) / variance
    matches = -squared / 2 - np.log(2 * np.pi * variance)
    log_priors = -3 * np.log1p((np.log(stretch) / metre) ** 2)
    return Alignments(matches, log_priors, float(np.log(STRAY_CHANCE / (4 * seen.std()) ** 2)))
