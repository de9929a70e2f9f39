"""Checking a saved map or a survey while the robot drives in it."""

from spectral_slam_ros.slam.batch.start import FEWEST_RANGES
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.online.history import History
from spectral_slam_ros.slam.online.jobs import Job, Outcome, Solve
from spectral_slam_ros.slam.selection.survey import AUDITED, Finding, compare_maps

FIRST_TRY = 200  # ranges; each try that gives no map doubles them


class Audit:
    """It keeps its own history, as the tracker forgets its past when it is lost."""

    def __init__(self, known: BeaconMap, settings: SlamSettings) -> None:
        self._known, self._settings = known, settings
        self.open = len(known.beacons) >= 3  # until a map from scratch has agreed
        self.objections: list[str] = []
        self._begin()

    @property
    def verdict(self) -> str:
        """Why the known map is wrong, once two stretches say so. One may hold a kidnapping."""
        return self.objections[-1] if len(self.objections) >= 2 else ""

    def job(self, ids: tuple[str, ...], early: bool = False) -> Job | None:
        """`early` asks with whatever has been heard, as at the end of a log."""
        if self.history.full:
            self._begin()
        if not self.open or len(self.history.ranges) < (FEWEST_RANGES if early else self._due):
            return None
        return Solve(self.history.log(ids), Prior.of(ids, BeaconMap(), self._settings), None)

    def adopt(self, outcome: Outcome) -> None:
        finding = Finding()
        if not isinstance(outcome, str):
            finding = compare_maps(self._known, outcome.belief.beacon_map())
        if finding.agrees:
            self.open, self.objections = False, []
        elif finding.objection:
            self.objections = [*self.objections[-1:], finding.objection]
        elif self._due < AUDITED:
            self._due *= 2
            return
        self._begin()

    def _begin(self) -> None:
        self.history, self._due = History(BeaconMap()), FIRST_TRY
