"""Whether a saved map or a survey belongs to the site that the robot is on.

A fit cannot tell from within. A mirrored survey fits every range, and in a wrong map the
calibration bends until they do. So the site is also mapped from scratch, and the shapes compared.
"""

from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import rows
from spectral_slam_ros.geometry.vectors import is_flat
from spectral_slam_ros.slam.data.beacon_map import BeaconMap

AUDITED = 6400  # ranges, at most, that are mapped from scratch
MOST_PIVOTS = 12  # beacons whose pairs are tried, to lay one map on the other
MOST_STRETCH = 1.25
SLACK = 0.1  # of the beacons' spread: a short drive leaves heights and offsets unmodelled

ELSEWHERE = (
    "are not where the map or survey has them; is it this site's, with the right ids and units?"
)
MIRRORED = (
    "the known beacons are the mirror image of what the odometry shows; "
    "check that y is to the left of x in both"
)


class Finding(NamedTuple):
    """With neither, the data could not tell."""

    agrees: bool = False
    objection: str = ""


def compare_maps(known: BeaconMap, found: BeaconMap) -> Finding:
    """Whether most of their shared beacons agree, in any frame."""
    names = [name for name in found.beacons if name in known.beacons]
    if len(names) < 3 or not found.noise:
        return Finding()
    given, seen = (np.array([m.beacons[name].xy for name in names]) for m in (known, found))
    doubt = np.array([known.beacons[n].deviation + found.beacons[n].deviation for n in names])
    tolerance = 3 * (doubt + found.noise.range) + SLACK * seen.std()
    same, mirrored = (_agreeing(xy, seen, tolerance) for xy in (given, given.conj()))
    if mirrored > max(same, 2, len(names) / 2):
        return Finding(objection=MIRRORED)
    if same <= len(names) / 2:
        return Finding(objection=f"{len(names) - same} of {len(names)} beacons {ELSEWHERE}")
    telling = same > mirrored or is_flat(rows(np.array([b.xy for b in known.beacons.values()])).T)
    return Finding(agrees=telling and same >= min(4, len(known.beacons)))


def _agreeing(given: Array, seen: Array, tolerance: Array) -> int:
    """The most points that match, when any two of them lay one set on the other."""
    pivots = np.unique(np.linspace(0, len(given) - 1, MOST_PIVOTS).round().astype(int))
    i, j = (pivots[side, None] for side in np.triu_indices(len(pivots), 1))
    ratio = (seen[j] - seen[i]) / (given[j] - given[i] + 1e-12)
    stretch = np.clip(abs(ratio), 1 / MOST_STRETCH, MOST_STRETCH)
    arms = (given - (given[i] + given[j]) / 2) * stretch * np.exp(1j * np.angle(ratio))
    return int((abs((seen[i] + seen[j]) / 2 + arms - seen) < tolerance).sum(axis=1).max())
