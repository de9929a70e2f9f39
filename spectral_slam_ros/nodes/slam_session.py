"""A tracker with its files: the map that it works in, and the robot's last pose there."""

import time
from collections.abc import Sequence

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.map_settings import MapSettings
from spectral_slam_ros.formats.map_store import MapStore
from spectral_slam_ros.formats.pose_store import PoseStore
from spectral_slam_ros.formats.survey import read_survey
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.init.relocalization import Hint
from spectral_slam_ros.slam.online.last_pose import LastPose, is_near
from spectral_slam_ros.slam.online.odometer import Pose
from spectral_slam_ros.slam.online.tracker import Tracker

POSE_PERIOD = 2.0  # seconds between two writes of a moving robot's pose


class Session:
    def __init__(
        self, robot: str, files: MapSettings, settings: SlamSettings, hints: Sequence[Hint] = ()
    ) -> None:
        """`hints` are tried after the last pose. Raises `InputError` if a file cannot be read."""
        self._robot, self.files = robot, files
        self._store, self._survey, known = self._open(files)
        self._poses = self._pose_store()
        self._last = self._poses.load() if self._poses else None
        calibration = self._last.calibration if self._last else None
        self.tracker = Tracker(settings, known, files.localize, calibration=calibration)
        self._hints: Sequence[Hint] | None = hints  # until the first odometry
        self._odometry: Pose | None = None  # at the last look
        self._written = -POSE_PERIOD
        self.failed = False  # whether the last save did
        self.about = f"loaded {files.map_file_name}" if self._store.exists else "not saved yet"

    def add_odometry(self, stamp: float, x: float, y: float, yaw: float, *off_plane: float) -> bool:
        tracker = self.tracker
        if tracker.intake.clock.rewound:
            self.restart(tracker.known)
        if not tracker.add_odometry(stamp, x, y, yaw, *off_plane):
            return False
        if self._hints is not None and (odometry := tracker.intake.odometer.reported):
            hints = [*(self._last.hints(odometry) if self._last else []), *self._hints]
            if hints and tracker.known.beacons:
                tracker.suggest(*hints)
            self._hints = None
        return True

    def suggest(self, hint: Hint) -> None:
        """It takes the place of the last pose, also before the first odometry."""
        self._hints = None
        self.tracker.suggest(hint)

    def restart(self, known: BeaconMap | None = None) -> None:
        """With a new map, or in localization a new search."""
        self.save_map()
        if self.tracker.belief:
            self._store.disown()
            self._poses = self._poses if self.tracker.localize else None  # its frame is another
        self.tracker.known = known or (
            self.tracker.known if self.tracker.localize else self._survey
        )
        self.tracker.reset()

    def change(self, files: MapSettings) -> None:
        """Take up another mode or file. Raises `InputError`, and then goes on as before."""
        self.save_map()
        store, survey, known = self._open(files)
        self.files, self._store, self._survey = files, store, survey
        self._poses, self._last = self._pose_store(), None
        if store.exists:
            self.about = f"loaded {files.map_file_name}"
            self.tracker.switch(known, files.localize)
            return
        if self.tracker.localize:  # the map so far goes on under the new name
            self.tracker.switch(self.tracker.known, localize=False)
        self.save_map()

    def save_map(self) -> bool:
        tracker = self.tracker
        if tracker.localize or tracker.belief is None:
            return False
        try:
            path = self._store.save(tracker.beacon_map(), tracker.confirms_known_map)
            self.failed, self.about = False, f"saved to {path}"
        except InputError as error:
            self.failed, self.about = True, f"not saved: {error}"
        return not self.failed

    def save_pose(self, now: bool = False) -> None:
        """Call it a few times a second. It writes at each start and stop, and rarely between."""
        tracker, last = self.tracker, self._last
        belief, odometry = tracker.belief, tracker.intake.odometer.reported
        if not (self._poses and belief and odometry and tracker.has_odometry):
            return
        still = now or (self._odometry is not None and is_near(odometry, self._odometry))
        present, self._odometry = (
            LastPose(tracker.hint(), odometry, still, belief.calibration()),
            odometry,
        )
        urgent = last is None or now or still != last.still or bool(present.pose) != bool(last.pose)
        due = time.monotonic() > self._written + POSE_PERIOD
        if urgent or (last and due and present.differs(last)):
            self._last, self._written = present, time.monotonic()
            try:
                self._poses.save(present)
            except InputError as error:
                self.failed, self.about = True, f"the last pose is not saved: {error}"

    def _pose_store(self) -> PoseStore | None:
        name = self.files.map_file_name or self.files.beacons_file
        return PoseStore(self._robot, name) if name else None

    @staticmethod
    def _open(files: MapSettings) -> tuple[MapStore, BeaconMap, BeaconMap]:
        """The store, the survey, and the map to start from."""
        store = MapStore(files.map_file_name)
        survey = read_survey(files.beacons_file) if files.beacons_file else BeaconMap()
        saved = store.load(required=files.localize)
        return store, survey, saved if saved.beacons else survey
