"""Checking a saved map or a survey while the robot drives in it."""

from spectral_slam_ros.slam.batch.start import FEWEST_RANGES
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.vehicle import Vehicle
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.online.history import History
from spectral_slam_ros.slam.online.jobs import Job, Outcome, Solve
from spectral_slam_ros.slam.selection.survey import AUDITED, Finding, audit

FIRST_TRY = 200  # ranges; each try that gives no map asks for more


class Audit:
    """It keeps its own history, as the tracker forgets its past when it is lost."""

    def __init__(self, known: BeaconMap, settings: SlamSettings, has_odometry: bool) -> None:
        self._known, self._settings = known, settings
        # Until a sharp map from scratch has agreed. A bare tag's would be too vague to object.
        self.open = len(known.beacons) >= 3 and has_odometry
        self._borne_out = known.noise is not None or not self.open  # a survey may be mirrored
        self.heights = 0.0  # as in the latest `Finding`
        self.objections: list[str] = []
        self._suspects: tuple[str, ...] = ()
        self._due = FIRST_TRY
        self.begin()

    @property
    def verdict(self) -> str:
        """Why the known map is wrong, once two stretches say so. One may hold a kidnapping."""
        return self.objections[-1] if len(self.objections) >= 2 else ""

    @property
    def doubts(self) -> bool:
        """Whether poses in the known map are not to be trusted."""
        return not self._borne_out or len(self.objections) >= 2

    def job(self, ids: tuple[str, ...], vehicle: Vehicle, early: bool = False) -> Job | None:
        """`early` asks with whatever has been heard, as at the end of a log."""
        if self.history.full:
            self.begin()
        if not self.open or len(self.history.ranges) < (FEWEST_RANGES if early else self._due):
            return None
        log = self.history.log(ids, vehicle)
        priors = Prior.rivals(ids, BeaconMap(), self._settings, log.odometry_times[-1], vehicle)
        return Solve(log, priors[:1], None)

    def adopt(self, outcome: Outcome, lost: bool = False) -> tuple[str, ...]:
        """Returns the beacons that are out of place, where the rest agree.

        If the robot is `lost`, it may just have been carried, so the next stretch has to agree.
        """
        finding = Finding()
        if not isinstance(outcome, str):
            finding = audit(self._known, outcome.belief)
            self.heights = finding.heights
        if lost and finding.strays and finding.strays != self._suspects:
            self._suspects = finding.strays
            self.begin()
            return ()
        if finding.agrees:
            self._borne_out, self.objections = True, []
            self.open = not finding.sharp and self._due < AUDITED / 2
        if finding.objection:
            self.objections = [*self.objections[-1:], finding.objection]
        if finding.objection or not self.open or self._due >= AUDITED:
            self.begin()
        else:
            self._due = int(1.4 * max(self._due, len(self.history.ranges)))
        return finding.strays

    def begin(self) -> None:
        """With a new stretch."""
        self.history = History(BeaconMap())
        self._due = FIRST_TRY
