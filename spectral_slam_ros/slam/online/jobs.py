"""The slow work that the tracker hands out. A job is plain data, so any process can run it."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.batch.start import FEWEST_RANGES
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.init.relocalization import HEADING_DEVIATION, relocalize
from spectral_slam_ros.slam.lifted.ekf import identify
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Parameters
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.pipeline import Answer, estimate

RELOCALIZED = "relocalized"
Outcome = Answer | str  # or why there is none


@dataclass(frozen=True)
class Job:
    log: RangeLog  # its odometry is already free of resets
    prior: Prior
    noise: Noise | None

    def __call__(self) -> Outcome:
        odometry = Trajectory.of(self.log.odometry_times, self.log.odometry)
        try:
            return self.answer(odometry, Ranges.along(odometry, self.log))
        except (NotObservable, np.linalg.LinAlgError) as error:
            return str(error)

    def answer(self, odometry: Trajectory, ranges: Ranges) -> Answer:
        raise NotImplementedError


@dataclass(frozen=True)
class Solve(Job):
    """Solve the log, starting from the poses and parameters so far if there are any."""

    trail: Trajectory | None = None
    parameters: Parameters | None = None
    identifies: bool = False  # whether to learn the robot's motion model too

    def answer(self, odometry: Trajectory, ranges: Ranges) -> Answer:
        if self.trail is None:
            answer = self._first_fix(odometry, ranges)
        else:
            path, parameters = odometry.through(self.trail), self.parameters
            guess = Guess(
                "the filter", path, anchored=True, parameters=parameters, noise=self.noise
            )
            answer = estimate(odometry, ranges, self.prior, guess)
        if self.identifies:
            path = odometry.through(answer.keyframes)
            answer.belief.learned_motion = identify(answer.belief, odometry, path)
        return answer

    def _first_fix(self, odometry: Trajectory, ranges: Ranges) -> Answer:
        known = self.prior.known
        heard = np.bincount(ranges.beacon, minlength=len(known)) >= FEWEST_RANGES
        if (heard & known).sum() < min(known.sum(), 2):
            raise NotObservable("too few of the known beacons are in reach to set the frame")
        answer = estimate(odometry, ranges, self.prior)
        if answer.belief.moved:
            raise NotObservable("the ranges do not fit the known beacons; is this their site?")
        if answer.belief.pose_covariance[2, 2] > HEADING_DEVIATION**2:
            raise NotObservable("the heading is still uncertain; drive on")
        return answer


@dataclass(frozen=True)
class Relocalize(Job):
    """Find the robot among the prior's beacons."""

    def answer(self, odometry: Trajectory, ranges: Ranges) -> Answer:
        belief = relocalize(odometry, ranges, self.prior, self.noise)
        return Answer(
            odometry.through(belief.pose(odometry.times[-1]))[[0, -1]], belief, RELOCALIZED
        )
