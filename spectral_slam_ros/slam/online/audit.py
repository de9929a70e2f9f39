"""Whether a saved map or a survey belongs to the site that the robot is on.

A fit cannot tell from within. A mirrored survey fits every range, and in a wrong map the
calibration bends until they do. So the site is also mapped from scratch, and the shapes compared.
"""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.ranges import Readings
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.init.upgrade import is_collinear
from spectral_slam_ros.slam.models.parameters import Prior
from spectral_slam_ros.slam.online.intake import Intake
from spectral_slam_ros.slam.online.jobs import Job, Outcome, Solve
from spectral_slam_ros.slam.pipeline import estimate
from spectral_slam_ros.slam.selection.placement import FEWEST_RANGES

FIRST_TRY, LAST_TRY = 200, 6400  # ranges; each try that gives no map doubles them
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


def audit_log(
    drive: Path, readings: Readings, ids: tuple[str, ...], known: BeaconMap, settings: SlamSettings
) -> None:
    """Refuse known beacons that a log speaks against, unless its later half bears them out."""
    if len(known.beacons.keys() & ids) < 3 or len(drive.times) < 3:
        return
    prior = Prior.of(ids, BeaconMap(), settings)

    def finding(heard: Readings) -> Finding:
        with suppress(NotObservable, np.linalg.LinAlgError):
            answer = estimate(drive.spanning(heard.times), heard, prior)
            return compare_maps(known, answer.belief.beacon_map())
        return Finding()

    cause = finding(readings[:LAST_TRY]).objection if len(readings) > FEWEST_RANGES else ""
    if cause and not finding(readings[len(readings) // 2 :][-LAST_TRY:]).agrees:
        raise NotObservable(cause)


class Audit:
    """The same, live. It keeps its own log, as the tracker forgets its past when it is lost."""

    def __init__(self, known: BeaconMap, settings: SlamSettings) -> None:
        self._known, self._settings = known, settings
        self.open = len(known.beacons) >= 3  # until a map from scratch has agreed
        self.objections: list[str] = []
        self._begin()

    @property
    def verdict(self) -> str:
        """Why the known map is wrong, once two stretches have said so. One may hold a carry."""
        return self.objections[-1] if len(self.objections) >= 2 else ""

    def add_range(self, time: float, beacon: str, distance: float) -> None:
        if self.open:
            self._intake.add_range(time, beacon, distance)

    def add_odometry(self, time: float, x: float, y: float, yaw: float) -> None:
        if self.open and self._intake.add_odometry(time, x, y, yaw):
            self._heard += sum(kept for _, kept in self._intake.sights())
            if self._intake.history.full:
                self._begin()

    def job(self, early: bool = False) -> Job | None:
        """`early` asks with whatever has been heard, as at the end of a log."""
        if not self.open or self._heard < (FEWEST_RANGES if early else self._due):
            return None
        ids = tuple(self._intake.index)
        prior = Prior.of(ids, BeaconMap(), self._settings)
        return Solve(self._intake.history.log(ids), prior, None)

    def adopt(self, outcome: Outcome) -> None:
        finding = Finding()
        if not isinstance(outcome, str):
            finding = compare_maps(self._known, outcome.belief.beacon_map())
        if finding.agrees:
            self.open, self.objections = False, []
        elif finding.objection:
            self.objections = [*self.objections[-1:], finding.objection]
        elif self._due < LAST_TRY:
            self._due *= 2
            return
        self._begin()

    def _begin(self) -> None:
        self._intake, self._heard, self._due = Intake((), Counter()), 0, FIRST_TRY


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
    telling = same > mirrored or is_collinear(np.array([b.xy for b in known.beacons.values()]))
    return Finding(agrees=telling and same >= min(4, len(known.beacons)))


def _agreeing(given: Array, seen: Array, tolerance: Array) -> int:
    """The most points that match, when any two of them lay one set on the other."""
    pivots = np.unique(np.linspace(0, len(given) - 1, MOST_PIVOTS).round().astype(int))
    i, j = (pivots[side, None] for side in np.triu_indices(len(pivots), 1))
    ratio = (seen[j] - seen[i]) / (given[j] - given[i] + 1e-12)
    stretch = np.clip(abs(ratio), 1 / MOST_STRETCH, MOST_STRETCH)
    arms = (given - (given[i] + given[j]) / 2) * stretch * np.exp(1j * np.angle(ratio))
    return int((abs((seen[i] + seen[j]) / 2 + arms - seen) < tolerance).sum(axis=1).max())
