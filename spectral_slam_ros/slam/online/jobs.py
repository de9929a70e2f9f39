"""The slow work that the tracker hands out. A job is plain data, so any process can run it."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.ranges import Readings
from spectral_slam_ros.slam.init.relocalization import HEADING_DEVIATION, locate
from spectral_slam_ros.slam.init.spectral import Start
from spectral_slam_ros.slam.lifted.ekf import identify
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Parameters, Prior
from spectral_slam_ros.slam.pipeline import Answer, estimate
from spectral_slam_ros.slam.selection.placement import FEWEST_RANGES

LOCATED = "located"
Outcome = Answer | str  # or why there is none


@dataclass(frozen=True)
class Job:
    log: RangeLog  # its odometry is already free of resets
    prior: Prior
    noise: Noise | None

    def __call__(self) -> Outcome:
        x, y, yaw = self.log.odometry.T
        drive = Path(self.log.odometry_times, x + 1j * y, yaw.copy())
        try:
            return self.answer(drive, Readings.along(drive, self.log))
        except (NotObservable, np.linalg.LinAlgError) as error:
            return str(error)

    def answer(self, drive: Path, readings: Readings) -> Answer:
        raise NotImplementedError


@dataclass(frozen=True)
class Solve(Job):
    """Solve the log, starting from the poses and parameters so far if there are any."""

    trail: Path | None = None
    parameters: Parameters | None = None
    identifies: bool = False  # whether to learn the robot's motion model too

    def answer(self, drive: Path, readings: Readings) -> Answer:
        answer = self._solved(drive, readings)
        if self.identifies:
            answer.belief.motion = identify(answer.belief, drive, drive.through(answer.keys))
        return answer

    def _solved(self, drive: Path, readings: Readings) -> Answer:
        if self.trail is None:
            return self._first_fix(drive, readings)
        path = drive.through(self.trail)
        guess = Start(
            "the filter", path, anchored=True, parameters=self.parameters, noise=self.noise
        )
        return estimate(drive, readings, self.prior, guess)

    def _first_fix(self, drive: Path, readings: Readings) -> Answer:
        known = self.prior.known
        heard = np.bincount(readings.beacons, minlength=len(known)) >= FEWEST_RANGES
        if (heard & known).sum() < min(known.sum(), 2):
            raise NotObservable("too few of the known beacons are in reach to set the frame")
        answer = estimate(drive, readings, self.prior)
        if answer.belief.moved:
            raise NotObservable("the ranges do not fit the known beacons; is this their site?")
        if answer.belief.covariance[2, 2] > HEADING_DEVIATION**2:
            raise NotObservable("the heading is still uncertain; drive on")
        return answer


@dataclass(frozen=True)
class Locate(Job):
    """Find the robot among the prior's beacons."""

    def answer(self, drive: Path, readings: Readings) -> Answer:
        belief = locate(drive, readings, self.prior, self.noise)
        return Answer(drive.through(belief.pose(drive.times[-1]))[[0, -1]], belief, LOCATED)
