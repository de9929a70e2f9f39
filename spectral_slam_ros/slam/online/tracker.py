"""The live tracker, behind both `track` and the range_slam node.

It joins a filter, a history and a schedule. It never solves itself: it hands out a job, goes on
filtering, then restarts the filter from the result and replays what arrived meanwhile.
"""

from collections import Counter

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform
from spectral_slam_ros.geometry.vectors import norm, spread, wrap
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.lifted.ekf import LiftedFilter
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.odometry import GYRO_BIAS
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.online.audit import Audit
from spectral_slam_ros.slam.online.ekf import Filter, Innovation, Measurement, Motion
from spectral_slam_ros.slam.online.health import Health
from spectral_slam_ros.slam.online.history import History
from spectral_slam_ros.slam.online.intake import Intake
from spectral_slam_ros.slam.online.jobs import RELOCALIZED, Job, Outcome, Relocalize, Solve
from spectral_slam_ros.slam.online.scheduling import SETTLED, Schedule, Task
from spectral_slam_ros.slam.pipeline import Answer

NOT_IN_MAP = "beacon is not in the map"
STALEST = 11.0  # seconds; an older range is left to the next solve


class Tracker:
    """Feed it `add_odometry` and `add_range`. Run each `job()`, and pass its result to `adopt`.

    `known` is a saved map or a survey to work in. With `localize` it is left as it is.
    """

    def __init__(
        self,
        settings: SlamSettings | None = None,
        known: BeaconMap | None = None,
        localize: bool = False,
    ) -> None:
        self.settings = settings or SlamSettings()
        self.known = known or BeaconMap()
        self.localize = localize
        self.dropped: Counter[str] = Counter()
        self.reset()

    def reset(self) -> None:
        """Start again from the map that was given. A job that is still out will be ignored."""
        self.intake = Intake(self.known.beacons, self.dropped)
        self.history, self.health = History(self.known), Health()
        self.audit, self._auditing = Audit(self.known, self.settings), False
        self.waiting_for = "too few ranges so far"  # why there is no fix, or no new solution
        self.solutions = 0
        self._schedule = Schedule(self.localize)
        self._filter: Filter | None = None
        self._backlog: list[Motion | Measurement] | None = None  # since the job that is out

    @property
    def belief(self) -> Belief | None:
        """The present pose and map, from the first fix on."""
        return self._filter.belief if self._filter else None

    @property
    def lost(self) -> bool:
        return self.health.lost_since is not None

    @property
    def correction(self) -> Transform | None:
        """From the odometry's frame to the map's; None while a known map has no fix in it."""
        odometry, belief = self.intake.reported, self.belief
        if odometry is None or (belief is None and self.known.beacons):
            return None
        if belief is None:
            return Transform.identity(len(odometry.position))
        return Transform.between(odometry.position, odometry.yaw, belief.position, belief.yaw)

    @property
    def confirms_known_map(self) -> bool:
        """Whether the run has borne out the map that it started from."""
        moved = self.belief.moved.keys() & self.known.beacons.keys() if self.belief else ()
        steady = self.health.agreement > 100 and not self.lost
        return steady and not self.audit.objections and 3 * len(moved) < len(self.known.beacons)

    def pose_covariance(self) -> Array:
        """Of x, y and yaw, once there is a fix. A lost robot could be anywhere on the site."""
        assert self.belief
        if not self.lost and not self.audit.verdict:
            return self.belief.pose_covariance
        site = spread(self.belief.parameters[BEACONS][:, self.belief.placed]) ** 2
        return self.belief.pose_covariance + np.diag([site, site, np.pi**2 / 3])

    def beacon_map(self) -> BeaconMap:
        return self.known if self.localize or self.belief is None else self.belief.beacon_map()

    def add_range(self, time: float, beacon: str, distance: float) -> None:
        if self.localize and beacon not in self.known.beacons:
            self.dropped[NOT_IN_MAP] += 1
        else:
            self.intake.add_range(time, beacon, distance)

    def add_odometry(self, time: float, x: float, y: float, yaw: float) -> bool:
        """Advance to an odometry message. Returns whether it was usable."""
        if self.intake.rewound:
            self.reset()
        if not (motion := self.intake.add_odometry(time, x, y, yaw)):
            return False
        _, position, heading = self.intake.reckoned
        self.history.odometry.append(time, *position, heading)
        if self.audit.open:
            self.audit.history.odometry.append(time, *position, heading)
        self._filter_in(motion)
        for measurement in self.intake.measurements(self.history):
            self._measure(measurement)
        if belief := self.belief:
            self.history.add_estimate(time, belief.state[: belief.dimension + 1])
        return True

    def job(self) -> Job | None:
        """The work that is due, if any. No more is handed out until its result is adopted."""
        if self._auditing or self._backlog is not None:
            return None
        if self.audit.open and (job := self.audit.job(self.intake.ids)):
            self._auditing = True
            return job
        fixed = self.belief is not None
        searching = self.lost if fixed else self.localize or len(self.known.beacons) >= 3
        if not (task := self._schedule.due(fixed, searching, self.history.full)):
            return None
        self._backlog = []
        return self._solve() if task is Task.SOLVE else self._relocalize()

    def adopt(self, outcome: Outcome) -> None:
        """Take the result of the job that is out."""
        if self._auditing:
            self._auditing = False
            return self.audit.adopt(outcome)
        backlog, self._backlog = self._backlog, None
        if backlog is None:
            return
        if isinstance(outcome, str):
            self.waiting_for = outcome
        else:
            self._restart(outcome, backlog)
        history, belief = self.history, self.belief
        if history.full:
            summary = belief.beacon_map() if belief and not self.localize else None
            history.make_room(self.intake.ids, summary)
        succeeded, knows_noise = not isinstance(outcome, str), bool(history.prior_map.noise)
        self._schedule.finished(succeeded, bool(belief), len(history.ranges), knows_noise)

    def _measure(self, measurement: Measurement) -> None:
        reading, belief = measurement.reading, self.belief
        self.health.add(reading.time, reading.beacon, self._filter_in(measurement))
        if self.history.add_range(reading):
            mapped = belief is not None and belief.is_mapped(reading.beacon)
            disagrees = self.health.beacons[reading.beacon].disagrees
            self._schedule.count(reading.beacon, unsettled=disagrees or not mapped)
        if self.audit.open and self.audit.history.spans(reading.time):
            self.audit.history.add_range(reading)

    def _filter_in(self, event: Motion | Measurement) -> Innovation | None:
        if self._backlog is not None:
            self._backlog.append(event)
        if not self._filter:
            return None
        if isinstance(event, Motion):
            self._filter.predict(event)
        elif -event.back.duration < STALEST and self._filter.belief.is_placed(event.reading.beacon):
            return self._filter.update(event)
        return None

    def _relocalize(self) -> Job:
        history, belief, beacon_map = self.history, self.belief, self.beacon_map()
        prior = Prior.of(self.intake.ids, beacon_map, self.settings)
        if belief:
            prior.mean[GYRO_BIAS] = belief.parameters[GYRO_BIAS]
        since = max(self.health.lost_since or -np.inf, history.since_latest(2000))
        log = history.log(self.intake.ids, since)
        return Relocalize(log, prior, belief.noise if belief else beacon_map.noise)

    def _solve(self) -> Job:
        history, belief, ids = self.history, self.belief, self.intake.ids
        log, prior = history.log(ids), Prior.of(ids, history.prior_map, self.settings)
        identifies = self.settings.filter == "learned"
        if belief is None or len(history.trail) < 2:
            return Solve(log, prior, None, identifies=identifies)
        parameters = belief.parameters.within(prior.mean)
        return Solve(log, prior, belief.noise, history.trail.trajectory(), parameters, identifies)

    def _restart(self, answer: Answer, backlog: list[Motion | Measurement]) -> None:
        before, belief, keyframes = self.belief, answer.belief, answer.keyframes
        kind = Filter if self.settings.filter == "joint" else LiftedFilter
        self._filter = kind(belief)
        for event in backlog:
            self._filter_in(event)

        if not before and not self.known.beacons and (correction := self.correction):
            belief.move(correction.inverse())  # so that the first fix does not make the pose jump
            self._filter, keyframes = kind(belief), keyframes.moved(correction.inverse())
        if answer.method == RELOCALIZED and before:
            self._rejoin(before, belief, keyframes.times[0])
            trail = self.history.trail.trajectory()
            keyframes = Trajectory.joined([trail[trail.times < keyframes.times[0]], keyframes])
        self.history.trail.assign(keyframes)
        self.health.found()
        self.solutions, self.waiting_for = self.solutions + 1, ""

    def _rejoin(self, before: Belief, after: Belief, since: float) -> None:
        """The odometry does not tie the log before a kidnapping to the log after it."""
        history = self.history
        settled = history.prior_map.beacons or len(history.ranges) > SETTLED
        if self.localize or (settled and not _could_drift(before, after)):
            history.prior_map = self.known if self.localize else before.beacon_map()
            history.forget_before(since)
        else:
            self._schedule.request_solve()


def _could_drift(before: Belief, after: Belief) -> bool:
    """Whether the filter's own uncertainty explains how far from it the robot was found."""
    apart = max(norm(after.position - before.position) - 5 * before.noise.range, 0)
    turned = wrap(after.yaw - before.yaw)
    variances = before.pose_covariance.diagonal() + after.pose_covariance.diagonal()
    return bool(apart**2 / variances[:2].sum() + turned**2 / variances[2] < 36)
