"""The slow work that the tracker hands out. A job is plain data, so any process can run it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError, NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import align, best_alignment
from spectral_slam_ros.geometry.vectors import norm, spread
from spectral_slam_ros.slam.batch.start import FEWEST_RANGES
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.measurements import measurements
from spectral_slam_ros.slam.data.odometry import moving_durations
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.vehicle import Vehicle
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.init.relocalization import HEADING_DEVIATION, Hint, relocalize
from spectral_slam_ros.slam.lifted.ekf import identify, is_liftable
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.constant_velocity import KEYFRAME_PERIOD
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.odometry import GYRO_BIAS
from spectral_slam_ros.slam.models.parameters import Parameters
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS, SQUARED_HEIGHTS
from spectral_slam_ros.slam.online.history import History
from spectral_slam_ros.slam.online.scheduling import SETTLED
from spectral_slam_ros.slam.pipeline import Answer, estimate
from spectral_slam_ros.slam.selection.dimension import raised

PATIENCE = 180.0  # seconds of driving
PLENTY = 6000  # ranges, taken while driving
TOUR = 1.5  # typical ranges; any shorter path of a bare tag fits many maps, in a plane or not
OUTAGE = 3.0  # seconds without a range, after which a bare tag is lost
RELOCALIZED = "relocalized"
Outcome = Answer | str  # or why there is none


class Setup(NamedTuple):
    """What the tracker knows of its run, whichever map a job starts from."""

    ids: tuple[str, ...]
    settings: SlamSettings
    now: float
    vehicle: Vehicle
    localize: bool

    def priors(self, known: BeaconMap, belief: Belief | None = None) -> list[Prior]:
        """A robot that has once left the plane is not taken back to it."""
        known = replace(known, dimension=3) if belief and belief.dimension == 3 else known
        priors = Prior.rivals(self.ids, known, self.settings, self.now, self.vehicle)
        if self.localize and self.vehicle.has_odometry and not priors[-1].is_solid:
            del priors[1:]  # a map that has never seen a ramp cannot show one
        return [replace(prior, frozen=self.localize) for prior in priors]


@dataclass(frozen=True)
class Job:
    log: RangeLog  # its odometry is already free of resets
    priors: list[Prior]  # as from `Prior.rivals`
    noise: Noise | None

    def __call__(self) -> Outcome:
        log, wheeled = self.log, self.priors[0].vehicle.has_odometry
        odometry = Trajectory.of(log.odometry_times, log.poses) if wheeled else None
        try:
            return self.answer(*measurements(log, odometry, until=log.odometry_times[-1]))
        except (NotObservable, InputError, np.linalg.LinAlgError) as error:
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
        history: History, setup: Setup, belief: Belief | None, heights: float, afresh: bool
    ) -> "Solve":
        """`heights` is the prior deviation of the squared heights, if they are known to matter."""
        log, identifies = history.log(setup.ids, setup.vehicle), setup.settings.filter == "learned"
        priors = [
            p.freeing(SQUARED_HEIGHTS, heights) for p in setup.priors(history.prior_map, belief)
        ]
        if belief is None or len(history.trail) < 2:
            return Solve(log, priors, None, identifies=identifies)
        first, noise, parameters = priors[0], belief.noise, belief.parameters.copy()
        if first.dimension > belief.dimension:  # the odometry has left the plane
            parameters, noise = (
                raised(parameters, first, noise),
                replace(noise, climb_per_metre=noise.step_per_metre),
            )
        else:
            first = first.with_terms_of(belief.prior)
        if (saved := history.prior_map.noise) and len(history.ranges) < SETTLED:  # too few to learn
            first = replace(first, given_noise=saved.learned() | first.given_noise)
        trail = history.trail.trajectory().within(first.dimension)
        return Solve(log, [first, *priors[1:]], noise, trail, parameters, identifies, afresh)

    def answer(self, odometry: Trajectory, ranges: Ranges) -> Answer:
        if self.trail is None:
            answer = self._first_fix(odometry, ranges)
        else:
            guess = Guess(
                "the filter",
                self.priors[0].motion.trajectory(odometry, self.trail),
                anchored=True,
                parameters=self.parameters,
                noise=self.noise,
                only=not self.afresh,
            )
            answer = estimate(odometry, ranges, self.priors, guess)
        if self.identifies and is_liftable(answer.belief):
            planar = odometry.within(2)
            path = planar.through(answer.keyframes)
            answer.belief.learned_motion = identify(answer.belief, planar, path)
        return answer

    def _first_fix(self, odometry: Trajectory, ranges: Ranges) -> Answer:
        known, vehicle = self.priors[0].known, self.priors[0].vehicle
        heard = np.bincount(ranges.beacon, minlength=len(known)) >= FEWEST_RANGES
        if (heard & known).sum() < min(known.sum(), 2):
            raise NotObservable("too few of the known beacons are in reach to set the frame")
        if not vehicle.has_odometry and odometry.travel[-1] < TOUR * ranges.range.mean():
            raise NotObservable("the tag has not been far enough; carry or drive it round the site")
        answer = estimate(odometry, ranges, self.priors)
        if answer.belief.moved:
            raise NotObservable("the ranges do not fit the known beacons; is this their site?")
        belief, size = answer.belief, ranges.range.mean()
        x, y, yaw = belief.pose_covariance.diagonal()
        sharp = belief.beacon_deviations()[belief.placed] < max(2 * belief.noise.total, 0.02 * size)
        good = sharp.sum() >= 2 and x + y < max(3 * belief.noise.total, 0.03 * size) ** 2
        # A log that is long already will not get much sharper, so it need only be of use. Without
        # odometry, there is nothing else to go by meanwhile, so it may be vaguer too.
        long = moving_durations(odometry).sum() > PATIENCE or np.sum(~ranges.resting) > PLENTY
        patient = long or (not vehicle.has_odometry and x + y < (6 * belief.noise.total) ** 2)
        useful = patient and x + y < (0.25 * spread(answer.keyframes.positions)) ** 2
        if (vehicle.has_heading and yaw > HEADING_DEVIATION**2) or not (good or useful):
            raise NotObservable("the pose is still uncertain; drive on, with turns")
        return answer


@dataclass(frozen=True)
class Relocalize(Job):
    """Find the robot among the prior's beacons. It takes a few milliseconds."""

    slipping: Array | None = None  # its state, if only the heading is in doubt
    hint: Hint | None = None

    @staticmethod
    def first(log: RangeLog, setup: Setup, known: BeaconMap, hint: Hint | None) -> "Relocalize":
        """With nothing to show the dimension yet, a bare tag takes all that its beacons can see."""
        priors = setup.priors(known)
        solid = not setup.vehicle.has_odometry and priors[-1].is_solid
        return Relocalize(log, priors[-1:] if solid else priors, known.noise, None, hint)

    @staticmethod
    def again(
        log: RangeLog,
        setup: Setup,
        known: BeaconMap,
        solved: Belief,
        slipping: Array | None,
        hint: Hint | None,
    ) -> "Relocalize":
        known = replace(known, calibration=solved.calibration(), own_calibration=solved.calibrated)
        prior = Prior.of(
            setup.ids, known, setup.settings, setup.now, setup.vehicle, solved.dimension
        )
        prior.mean[GYRO_BIAS] = solved.parameters[GYRO_BIAS]
        return Relocalize(log, [prior], solved.noise, slipping, hint)

    def answer(self, odometry: Trajectory, ranges: Ranges) -> Answer:
        if not self.priors[0].vehicle.has_odometry:
            return self._multilaterated(odometry, ranges)
        belief = relocalize(odometry, ranges, self.priors[0], self.noise, self.hint, self.slipping)
        path = belief.prior.motion.trajectory(odometry, belief.pose(odometry.times[-1]))
        return Answer(path[[0, -1]], belief, RELOCALIZED)

    def _multilaterated(self, pace: Trajectory, ranges: Ranges) -> Answer:
        """A bare tag's last second or so, solved like any log."""
        prior = self.priors[0]
        outages = np.flatnonzero(np.diff(ranges.time) > OUTAGE)
        ranges = ranges[outages.max(initial=-1) + 1 :]
        ranges = ranges[prior.known[ranges.beacon]]
        if len(np.unique(ranges.beacon)) < 3 or np.ptp(ranges.time) < 2 * KEYFRAME_PERIOD:
            raise NotObservable("it takes three beacons of the map, heard for half a second")
        counts = np.bincount(ranges.beacon)[ranges.beacon]
        enough = (FEWEST_RANGES + 4) * (1 / counts).sum()
        ranges = ranges[
            (ranges.time > pace.times[-1] - 1) | (np.arange(len(ranges), 0, -1) < enough)
        ]
        pace = pace[pace.times >= ranges.time[0]]
        answer = estimate(pace, ranges, [prior])
        belief = answer.belief
        if self.noise:  # a map's levels are from far more data, though perhaps of another vehicle
            belief.noise = self.noise.completed(belief.noise, prior.motion.levels)
        else:  # from one spot, multipath passes for a position
            belief.noise = replace(belief.noise, multipath=belief.noise.total)
        return replace(answer, method=RELOCALIZED)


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
    fit = align if belief.prior.vehicle.has_odometry else best_alignment
    onto = fit(earlier.keyframes.positions[:2], keyframes.positions_at(earlier.keyframes.times)[:2])
    then, now = (each.belief.beacon_map().beacons for each in (earlier, answer))
    # A bare tag's deviations may be wide enough to let two different maps agree.
    most = (
        np.inf if belief.prior.vehicle.has_odometry else 0.15 * spread(belief.parameters[BEACONS])
    )
    agreeing = [
        norm(onto(then[name].position) - now[name].position)
        < min(OUTLIER * (then[name].deviation + now[name].deviation + belief.noise.total), most)
        for name in then.keys() & now.keys()
    ]
    return 2 * sum(agreeing) > len(agreeing)
