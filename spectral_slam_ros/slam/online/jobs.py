"""The slow work that the tracker hands out. A job is plain data, so any process can run it."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import align
from spectral_slam_ros.geometry.vectors import norm, spread
from spectral_slam_ros.slam.batch.start import FEWEST_RANGES
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.odometry import moving_durations
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.init.relocalization import HEADING_DEVIATION, relocalize
from spectral_slam_ros.slam.lifted.ekf import identify
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.odometry import GYRO_BIAS
from spectral_slam_ros.slam.models.parameters import Parameters
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import SQUARED_HEIGHTS
from spectral_slam_ros.slam.online.history import History
from spectral_slam_ros.slam.online.scheduling import SETTLED
from spectral_slam_ros.slam.pipeline import Answer, estimate

PATIENCE = 180.0  # seconds of driving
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
    afresh: bool = True  # whether the spectral guesses may be tried too

    @staticmethod
    def of(
        history: History,
        ids: tuple[str, ...],
        settings: SlamSettings,
        belief: Belief | None,
        heights: float,
        afresh: bool,
    ) -> "Solve":
        """`heights` is the prior deviation of the squared heights, if they are known to matter."""
        log, saved, identifies = history.log(ids), history.prior_map, settings.filter == "learned"
        prior = Prior.of(ids, saved, settings, log.odometry_times[-1])
        prior = prior.freeing(SQUARED_HEIGHTS, heights)
        if belief is None or len(history.trail) < 2:
            return Solve(log, prior, None, identifies=identifies)
        prior = prior.with_terms_of(belief.prior)
        if saved.noise and len(history.ranges) < SETTLED:  # too few to learn it from
            prior = replace(prior, given_noise=asdict(saved.noise) | prior.given_noise)
        trail = history.trail.trajectory()
        return Solve(log, prior, belief.noise, trail, belief.parameters.copy(), identifies, afresh)

    def answer(self, odometry: Trajectory, ranges: Ranges) -> Answer:
        if self.trail is None:
            answer = self._first_fix(odometry, ranges)
        else:
            path, parameters = odometry.through(self.trail), self.parameters
            guess = Guess(
                "the filter",
                path,
                anchored=True,
                parameters=parameters,
                noise=self.noise,
                only=not self.afresh,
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
        belief, size = answer.belief, ranges.range.mean()
        x, y, yaw = belief.pose_covariance.diagonal()
        sharp = belief.beacon_deviations()[belief.placed] < max(2 * belief.noise.total, 0.02 * size)
        good = sharp.sum() >= 2 and x + y < max(3 * belief.noise.total, 0.03 * size) ** 2
        # A log that is long already will not get much sharper, so it need only be of use.
        patient = moving_durations(odometry).sum() > PATIENCE
        useful = patient and x + y < (0.25 * spread(answer.keyframes.positions)) ** 2
        if yaw > HEADING_DEVIATION**2 or not (good or useful):
            raise NotObservable("the pose is still uncertain; drive on, with turns")
        return answer


@dataclass(frozen=True)
class Relocalize(Job):
    """Find the robot among the prior's beacons."""

    near: Array | None = None  # its position, if only the heading is in doubt

    @staticmethod
    def of(
        history: History,
        ids: tuple[str, ...],
        settings: SlamSettings,
        beacon_map: BeaconMap,
        belief: Belief | None,
        since: float | None,
        lost: bool,
    ) -> "Relocalize":
        """From the ranges `since` the filter's `belief` went wrong, if there is one."""
        log = history.log(ids, max(since or -np.inf, history.since_latest(2000)))
        prior = Prior.of(ids, beacon_map, settings, log.odometry_times[-1])
        if belief is None:
            return Relocalize(log, prior, beacon_map.noise)
        prior.mean[GYRO_BIAS] = belief.parameters[GYRO_BIAS]
        return Relocalize(log, prior, belief.noise, None if lost else belief.position.copy())

    def answer(self, odometry: Trajectory, ranges: Ranges) -> Answer:
        belief = relocalize(odometry, ranges, self.prior, self.noise)
        if self.near is not None and norm(belief.position - self.near) > 10 * belief.noise.total:
            raise NotObservable("the wheels are slipping")
        return Answer(
            odometry.through(belief.pose(odometry.times[-1]))[[0, -1]], belief, RELOCALIZED
        )


def confirms(answer: Answer, earlier: Answer | None) -> bool:
    """Whether a first fix can be trusted. On a short drive, it has to repeat an earlier one.

    There, one turn and the last few ranges may be all that tells a map from its mirror image.
    """
    belief, keyframes = answer.belief, answer.keyframes
    anchored = answer.method == RELOCALIZED or belief.prior.known.sum() >= 3
    if anchored or np.ptp(keyframes.times) > PATIENCE:
        return True
    if earlier is None:
        return False
    onto = align(earlier.keyframes.positions, keyframes.positions_at(earlier.keyframes.times))
    then, now = (each.belief.beacon_map().beacons for each in (earlier, answer))
    agreeing = [
        norm(onto(then[name].position) - now[name].position)
        < OUTLIER * (then[name].deviation + now[name].deviation + belief.noise.total)
        for name in then.keys() & now.keys()
    ]
    return 2 * sum(agreeing) > len(agreeing)
