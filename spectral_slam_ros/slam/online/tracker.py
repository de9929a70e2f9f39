"""The live tracker, behind both `track` and the range_slam node.

It joins a filter, a history and a schedule. It never solves itself: it hands out a job, goes on
filtering, then restarts the filter from the result and replays what arrived meanwhile.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform
from spectral_slam_ros.geometry.vectors import spread
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.lifted.ekf import LiftedFilter
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.online.audit import Audit
from spectral_slam_ros.slam.online.ekf import Filter, Innovation, Measurement, Motion
from spectral_slam_ros.slam.online.health import Health
from spectral_slam_ros.slam.online.history import History
from spectral_slam_ros.slam.online.intake import Intake
from spectral_slam_ros.slam.online.jobs import (
    RELOCALIZED,
    Job,
    Outcome,
    Relocalize,
    Solve,
    confirms,
)
from spectral_slam_ros.slam.online.scheduling import Phase, Schedule, Task
from spectral_slam_ros.slam.online.slip import REVIEW, SlipDetector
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
        """Start again from the map that was given. Adopting a job that is out then does nothing."""
        self.intake = Intake(self.known.beacons, self.dropped)
        self.history, self.health = History(self.known), Health()
        self.slip = SlipDetector()
        self.strays: dict[str, float] = {}  # known beacons that are out of place, and since when
        self.audit, self._auditing = Audit(self.known, self.settings), False
        self.waiting_for = "too few ranges so far"  # why there is no fix, or no new solution
        self.solutions = 0
        self._schedule = Schedule(self.localize)
        self._filter: Filter | None = None
        self._candidate: Answer | None = None  # for the first fix
        self._backlog: list[Motion | Measurement] | None = None  # since the job that is out

    @property
    def belief(self) -> Belief | None:
        """The present pose and map, from the first fix on."""
        return self._filter.belief if self._filter else None

    @property
    def lost(self) -> bool:
        return self.slip.kidnapped or self.health.lost_since is not None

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
        moved = self.beacon_map().moved.keys() & self.known.beacons.keys()
        steady = self.health.agreement > 100 and not self.lost
        return steady and not self.audit.objections and 3 * len(moved) < len(self.known.beacons)

    def pose_covariance(self) -> Array:
        """Of x, y and yaw, once there is a fix. A lost robot could be anywhere on the site."""
        assert self.belief
        covariance, off = self.belief.pose_covariance, self.slip.alarm
        if self.lost or self.audit.doubts:
            site = spread(self.belief.parameters[BEACONS][:, self.belief.placed])
            return covariance + np.diag([site**2, site**2, np.pi**2 / 3])
        return covariance + np.diag([off**2, off**2, 0]) if off else covariance

    def beacon_map(self) -> BeaconMap:
        if self.localize or self.belief is None:
            found = self.known.without(self.strays)
        else:
            found = self.belief.beacon_map()
        return replace(found, moved={**self.strays, **found.moved}) if self.strays else found

    def add_range(self, time: float, beacon: str, distance: float) -> None:
        if self.localize and beacon not in self.known.beacons:
            self.dropped[NOT_IN_MAP] += 1
        else:
            self.intake.add_range(time - self.settings.range_delay, beacon, distance)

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
        if self.belief and self.slip.since is not None:
            motion = self.slip.distrusted(motion, self.belief)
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
        if not (task := self._schedule.due(self._phase(), self.history.full)):
            return None
        self._backlog = []
        ids, history, belief = self.intake.ids, self.history, self.belief
        if task is Task.RELOCALIZE:
            since = self.slip.since or self.health.lost_since
            return Relocalize.of(
                history, ids, self.settings, self.beacon_map(), belief, since, self.lost
            )
        return Solve.of(history, ids, self.settings, belief, self.audit.heights, task is Task.SOLVE)

    def adopt(self, outcome: Outcome) -> None:
        """Take the result of the job that is out."""
        if self._auditing:
            self._auditing = False
            return self._let_go(self.audit.adopt(outcome))
        backlog, self._backlog = self._backlog, None
        if backlog is None:
            return
        if not self.belief and not isinstance(outcome, str):
            earlier, self._candidate = self._candidate, outcome
            if not confirms(outcome, earlier):
                outcome = "confirming the first fix; drive on"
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
        innovation = self._filter_in(measurement)
        mapped = belief is not None and belief.is_mapped(reading.beacon)
        self.health.add(reading, innovation, mapped)
        if innovation and mapped:
            self.slip.add(reading, innovation, self.health.lost_since)
        if self.history.add_range(reading):
            disagrees = self.health.beacons[reading.beacon].disagrees
            placed = belief is not None and belief.is_placed(reading.beacon)
            self._schedule.count(reading.beacon, placed, unsettled=disagrees or not mapped)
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

    def _phase(self) -> Phase:
        if self.belief is None:
            # A survey says nothing of the noise or the heights, so it takes a solve if one may run.
            saved = self.history.prior_map
            in_a_map = self.localize or (len(saved.beacons) >= 3 and saved.noise is not None)
            return Phase.SEARCHING if in_a_map else Phase.GATHERING
        if self.lost:
            return Phase.LOST
        if self.slip.since is None:
            return Phase.TRACKING
        lasting = self.intake.reckoned.time > self.slip.since + 2 * REVIEW
        return Phase.SLIPPING_ON if lasting else Phase.SLIPPING

    def _let_go(self, strays: tuple[str, ...]) -> None:
        """Beacons that are out of place have bent the belief, so start afresh without them."""
        if strays:
            self.strays |= dict.fromkeys(strays, self.history.odometry.times[0])
            self.history.prior_map = self.history.prior_map.without(strays)
            self.history.trail.keep(np.inf)
            self._filter = self._candidate = None
            self.health, self.slip = Health(), SlipDetector()

    def _restart(self, answer: Answer, backlog: list[Motion | Measurement]) -> None:
        before, belief, keyframes = self.belief, answer.belief, answer.keyframes
        if before and answer.method == RELOCALIZED:
            belief, trail = before.relocated(belief), self.history.trail.trajectory()
            keyframes = Trajectory.joined([trail[trail.times < keyframes.times[0]], keyframes])
            if self.lost:
                self.audit.begin()  # its stretch may hold a kidnapping
            self._schedule.request_solve()
            self.slip = SlipDetector()
        kind = Filter if self.settings.filter == "joint" else LiftedFilter
        self._filter = kind(belief)
        for event in backlog:
            self._filter_in(event)
        if not before and not self.known.beacons and (correction := self.correction):
            belief.move(correction.inverse())  # so that the first fix does not make the pose jump
            self._filter, keyframes = kind(belief), keyframes.moved(correction.inverse())
        self.history.trail.assign(keyframes)
        self.health.found()
        self.solutions, self.waiting_for = self.solutions + 1, ""
