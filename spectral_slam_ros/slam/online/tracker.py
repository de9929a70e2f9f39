"""The live tracker, behind both `track` and the range_slam node.

It gathers data until the map is determined, starts a filter from the solver's answer, and has
the log solved again from time to time. It never solves itself: it hands out a job, goes on
filtering, then adopts the result and replays what arrived meanwhile.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import Motion, wrap
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.lifted.ekf import LiftedFilter
from spectral_slam_ros.slam.models.belief import POSE, Belief
from spectral_slam_ros.slam.models.parameters import GYRO_BIAS, Prior
from spectral_slam_ros.slam.online.audit import Audit
from spectral_slam_ros.slam.online.ekf import Filter, Sight, Step
from spectral_slam_ros.slam.online.health import Health
from spectral_slam_ros.slam.online.history import Poses
from spectral_slam_ros.slam.online.intake import Intake
from spectral_slam_ros.slam.online.jobs import LOCATED, Job, Locate, Outcome, Solve
from spectral_slam_ros.slam.pipeline import Answer

NOT_IN_MAP = "beacon is not in the map"
SETTLED = 600  # ranges that show the noise levels well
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
        self.health = Health()
        self.audit, self._auditing = Audit(self.known, self.settings), False
        self.trail = Poses()  # the latest solution's keyframes, then the filter's poses
        self.waiting_for = "too few ranges so far"  # why there is no fix, or no new solution
        self.lost_since: float | None = None
        self.solutions = self._failures = 0
        self._prior_map = self.known
        self._filter: Filter | None = None
        self._backlog: list[Step | Sight] | None = None  # since the job that is out
        self._fresh, self._patience = 0, 16  # ranges since the last job, and until the next

    @property
    def belief(self) -> Belief | None:
        """The present pose and map, from the first fix on."""
        return self._filter.belief if self._filter else None

    @property
    def correction(self) -> Motion | None:
        """From the odometry's frame to the map's; None while a known map has no fix in it."""
        odometry, belief = self.intake.reported, self.belief
        if odometry is None or belief is None:
            return None if odometry is None or self.known.beacons else Motion()
        return Motion.between(odometry.xy, odometry.yaw, belief.xy, belief.yaw)

    @property
    def confirms_known_map(self) -> bool:
        """Whether the run has borne out the map that it started from.

        On another site, it does not.
        """
        moved = self.belief.moved.keys() & self.known.beacons.keys() if self.belief else ()
        steady = self.health.agreement > 100 and self.lost_since is None
        return steady and not self.audit.objections and 3 * len(moved) < len(self.known.beacons)

    def pose_covariance(self) -> Array:
        """Of x, y and yaw, once there is a fix. A lost robot could be anywhere on the site."""
        assert self.belief
        covariance = self.belief.covariance[:POSE, :POSE]
        if self.lost_since is None and not self.audit.verdict:
            return covariance
        site = self.belief.parameters.xy[self.belief.placed].var()
        return covariance + np.diag([site, site, np.pi**2 / 3])

    def path(self) -> Path:
        """The remembered part of the drive, in the map's frame; empty before the first fix."""
        drive = self.intake.history.odometry.path()
        trail = self.trail.path()
        return drive[drive.times >= trail.times[0]].through(trail) if len(trail.times) else trail

    def beacon_map(self) -> BeaconMap:
        return self.known if self.localize or self.belief is None else self.belief.beacon_map()

    def add_range(self, time: float, beacon: str, distance: float) -> None:
        self.audit.add_range(time, beacon, distance)
        if self.localize and beacon not in self.known.beacons:
            self.dropped[NOT_IN_MAP] += 1
        else:
            self.intake.add_range(time, beacon, distance)

    def add_odometry(self, time: float, x: float, y: float, yaw: float) -> bool:
        """Advance to an odometry message. Returns whether it was usable."""
        if self.intake.rewound:
            self.reset()
        self.audit.add_odometry(time, x, y, yaw)
        step = self.intake.add_odometry(time, x, y, yaw)
        if step is None:
            return False
        if self._backlog is not None:
            self._backlog.append(step)
        if self._filter:
            self._filter.predict(step)
        for sight, kept in self.intake.sights():
            self._observe(time - sight.age, sight, kept)
        if self.belief and (len(self.trail) == 0 or time > self.trail.columns[0][-1] + 0.5):
            self.trail.append(time, self.belief.xy.real, self.belief.xy.imag, self.belief.yaw)
        return True

    def job(self) -> Job | None:
        """The work that is due, if any. No more is handed out until its result is adopted."""
        if self._auditing or self._backlog is not None:
            return None
        if job := self.audit.job():
            self._auditing = True
            return job
        history, belief = self.intake.history, self.belief
        in_a_map = self.localize or len(self.known.beacons) >= 3
        searching = self.lost_since is not None if belief else in_a_map
        urgent = (searching or (belief and self.health.wants_solve)) and self._fresh >= 4
        if not (urgent or self._fresh >= self._patience or history.full):
            return None
        self._backlog, self._fresh = [], 0
        self.health.solving()
        # A solve can find the robot by new or moved beacons, but slowly: it gets ever fewer turns.
        solves_turn = self._failures >= 8 and self._failures.bit_count() == 1 and not self.localize
        return self._locate() if searching and not solves_turn else self._solve()

    def adopt(self, outcome: Outcome) -> None:
        """Take the result of the job that is out."""
        if self._auditing:
            self._auditing = False
            return self.audit.adopt(outcome)
        backlog, self._backlog = self._backlog, None
        if backlog is None:
            return
        if isinstance(outcome, str):
            self.waiting_for, self._failures = outcome, self._failures + 1
        else:
            self._restart(outcome, backlog)
        if self.intake.history.full:
            self._make_room()
        count = len(self.intake.history.ranges)
        if self.belief is None:
            self._patience = min(max(count // 8, 4), 200)
        else:  # a map brings noise levels that a short log would only spoil
            self._patience = max(count // 2, SETTLED - count if self._prior_map.noise else 0, 50)

    def _locate(self) -> Job:
        history = self.intake.history
        belief = self.belief
        ids = tuple(self.intake.index)
        beacon_map = self.beacon_map()
        prior = Prior.of(ids, beacon_map, self.settings)
        if belief:
            prior.mean.values[GYRO_BIAS] = belief.parameters.values[GYRO_BIAS]
        log = history.log(ids, max(self.lost_since or -np.inf, history.since_latest(2000)))
        return Locate(log, prior, belief.noise if belief else beacon_map.noise)

    def _solve(self) -> Job:
        belief, ids = self.belief, tuple(self.intake.index)
        log = self.intake.history.log(ids)
        prior = Prior.of(ids, self._prior_map, self.settings)
        learns = self.settings.filter == "learned"
        if belief is None or len(self.trail) < 2:
            return Solve(log, prior, None, identifies=learns)
        parameters = belief.parameters.extended(ids)
        return Solve(log, prior, belief.noise, self.trail.path(), parameters, learns)

    def _observe(self, time: float, sight: Sight, kept: bool) -> None:
        self._fresh += kept
        if self._backlog is not None:
            self._backlog.append(sight)
        belief, beacon, news = self.belief, sight.beacon, True
        if self._filter and belief and _usable(belief, sight):
            residual, plausible = self._filter.update(sight)
            self.health.fitted(beacon, time, residual, plausible)
            misfit = self.health.beacons[beacon].misfit > 0.6
            news = not self.localize and (misfit or not belief.is_mapped(beacon))
            since = self.health.lost_since
            if since is None or self.lost_since is None:
                self.lost_since = since
        self.health.heard(beacon, time, news and kept)

    def _restart(self, answer: Answer, backlog: list[Step | Sight]) -> None:
        before, belief, keys = self.belief, answer.belief, answer.keys
        kind = Filter if self.settings.filter == "joint" else LiftedFilter
        self._filter = kind(belief)
        for event in backlog:
            if isinstance(event, Step):
                self._filter.predict(event)
            elif _usable(belief, event):
                self._filter.update(event)

        odometry = self.intake.reported
        if not before and odometry and not self.known.beacons:  # so that the pose does not jump
            motion = Motion.between(belief.xy, belief.yaw, odometry.xy, odometry.yaw)
            belief.move(motion)
            self._filter, keys = kind(belief), keys.moved(motion)
        if answer.method == LOCATED and before:
            settled = self._prior_map.beacons or len(self.intake.history.ranges) > SETTLED
            if self.localize or (settled and not _could_drift(before, belief)):
                # The odometry does not tie the log before a carry to the log after it.
                self._prior_map = self.known if self.localize else before.beacon_map()
                self._forget_before(keys.times[0])
            else:
                self.health.wants_solve = True
            trail = self.trail.path()
            keys = Path.joined([trail[trail.times < keys.times[0]], keys])
        self.trail.assign(keys)
        self.health.found()
        self.solutions += 1
        self.lost_since, self.waiting_for, self._failures = None, "", 0

    def _make_room(self) -> None:
        """Let the map stand in for the oldest three quarters of the log."""
        history = self.intake.history
        self._forget_before(history.quantile(0.75))
        if self.belief and not self.localize:
            # The quarter that stays is already in the map. Doubling its beacons' variances
            # keeps it from counting twice, and covers the correlations that a map leaves out.
            ids = list(self.intake.index)
            summary = self.belief.beacon_map()
            again = {ids[int(beacon)] for beacon in set(history.ranges.columns[1])}
            beacons = {n: b.widened(2.0) if n in again else b for n, b in summary.beacons.items()}
            self._prior_map = replace(summary, beacons=beacons)

    def _forget_before(self, time: float) -> None:
        self.intake.history.forget_before(time)
        self.trail.keep(time)


def _could_drift(before: Belief, after: Belief) -> bool:
    """Whether the filter's own uncertainty explains how far from it the robot was found."""
    apart = max(abs(after.xy - before.xy) - 5 * before.noise.range, 0)
    turned = wrap(after.yaw - before.yaw)
    variances = before.covariance.diagonal()[:POSE] + after.covariance.diagonal()[:POSE]
    return bool(apart**2 / variances[:2].sum() + turned**2 / variances[2] < 36)


def _usable(belief: Belief, sight: Sight) -> bool:
    return sight.age < STALEST and sight.beacon < len(belief.placed) and belief.placed[sight.beacon]
