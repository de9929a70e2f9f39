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
from spectral_slam_ros.slam.data.beacon_map import BeaconMap, Calibration
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.tags import SEVERAL_BODIES
from spectral_slam_ros.slam.data.vehicle import LeverArms, Vehicle
from spectral_slam_ros.slam.init.relocalization import ELSEWHERE, Hint
from spectral_slam_ros.slam.lifted.ekf import LiftedFilter, is_liftable
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.online.audit import Audit
from spectral_slam_ros.slam.online.clock import LEAP_BACK
from spectral_slam_ros.slam.online.ekf import BLOCKED, Filter, Innovation, Measurement, Motion
from spectral_slam_ros.slam.online.health import Health
from spectral_slam_ros.slam.online.hints import Hints, hint_of, same_heading
from spectral_slam_ros.slam.online.history import History
from spectral_slam_ros.slam.online.intake import Intake
from spectral_slam_ros.slam.online.jobs import (
    OUTAGE,
    RELOCALIZED,
    Job,
    Outcome,
    Relocalize,
    Setup,
    Solve,
    confirms,
)
from spectral_slam_ros.slam.online.odometer import Pace, Pose
from spectral_slam_ros.slam.online.scheduling import Phase, Schedule, Task
from spectral_slam_ros.slam.online.slip import REVIEW, SlipDetector
from spectral_slam_ros.slam.pipeline import Answer

NOT_IN_MAP = "beacon is not in the map"
STALEST = 11.0  # seconds; an older range is left to the next solve
TICK = 0.04  # seconds between two poses, at least, without odometry
SAFE = 0.5  # metres; a pose that the ranges put further off is not to be driven on
PLANAR = np.ix_([0, 1, 3], [0, 1, 3])


class Tracker:
    """Feed it `add_odometry` and `add_range`. Run each `job()`, and pass its result to `adopt`.

    `known` is a saved map or a survey to work in. With `localize` it is left as it is. Without
    `odometry`, call `advance` in place of `add_odometry`. `calibration` is this robot's, if it has
    been in that map before.
    """

    def __init__(
        self,
        settings: SlamSettings | None = None,
        known: BeaconMap | None = None,
        localize: bool = False,
        odometry: bool = True,
        lever_arms: LeverArms | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self.settings = settings or SlamSettings()
        self.known, self.calibration = known or BeaconMap(), calibration
        self.localize, self.has_odometry = localize, odometry
        self.lever_arms = dict(lever_arms or {})
        self.dropped: Counter[str] = Counter()
        self.reset()

    def reset(self) -> None:
        """Start again from the map that was given. Adopting a job that is out then does nothing."""
        self.intake = Intake(self.known.beacons, self.dropped, self.has_odometry)
        self.history, self.health = History(self.known.for_robot(self.calibration)), Health()
        self.slip = SlipDetector()
        self.strays: dict[str, float] = {}  # known beacons that are out of place, and since when
        self.audit, self._auditing = Audit(self.known, self.settings, self.has_odometry), False
        self.waiting_for = "too few ranges so far"  # why there is no fix, or no new solution
        self.solutions = 0
        self.mixed_tags = False  # whether the last job found tags that do not move as one body
        self._schedule, self._pace = Schedule(self.localize, self.has_odometry), Pace()
        self._filter: Filter | None = None
        self._hints = Hints()
        # As the last job left it. A filter that has gone wrong has bent its calibration to suit.
        self._solved: Belief | None = None
        self._candidate: Answer | None = None  # for the first fix
        self._backlog: list[Motion | Measurement] | None = None  # since the job that is out

    @property
    def belief(self) -> Belief | None:
        """The present pose and map, from the first fix on."""
        return self._filter.belief if self._filter else None

    @property
    def vehicle(self) -> Vehicle:
        tags, climb = tuple(self.intake.tags) or ("",), self.intake.odometer.climb
        return Vehicle(self.has_odometry, tags, dict(self.lever_arms), climb)

    @property
    def lost(self) -> bool:
        return self.slip.kidnapped or self.health.lost_since is not None

    @property
    def misleading(self) -> bool:
        """Whether the ranges speak against the pose or the map."""
        # A tag that has turned up since the last solve has not come into the filter.
        mixed = self.mixed_tags and self.belief and len(self.belief.prior.vehicle.tags) > 1
        return bool(self.lost or self.slip.alarm > SAFE or self.audit.verdict or mixed)

    @property
    def localized(self) -> bool:
        """Whether the pose can be driven on."""
        return bool(self.belief) and not (self.misleading or self.audit.doubts)

    @property
    def correction(self) -> Transform | None:
        """From the odometry's frame to the map's; None while a known map has no fix in it."""
        odometry, belief = self.intake.odometer.reported, self.belief
        if odometry is None or (belief is None and self.known.beacons):
            return None
        if belief is None:
            return Transform.identity(2)
        position = odometry.position[: belief.dimension]
        return Transform.between(position, odometry.yaw, belief.position, belief.yaw)

    @property
    def confirms_known_map(self) -> bool:
        """Whether the run has borne out the map that it started from."""
        moved = self.beacon_map().moved.keys() & self.known.beacons.keys()
        steady = self.health.agreement > 100 and not self.lost
        return steady and not self.audit.objections and 3 * len(moved) < len(self.known.beacons)

    def pose_covariance(self) -> Array:
        """Of x, y and yaw, once there is a fix."""
        return self.spatial_covariance()[PLANAR]

    def spatial_covariance(self) -> Array:
        """The same, of x, y, z and yaw. A lost robot could be anywhere on the site."""
        belief = self.belief
        assert belief
        covariance, size = belief.spatial_covariance, belief.dimension
        if not self.has_odometry:
            heard = self.health.heard_since(self.intake.odometer.reckoned.time - 2)
            beacons = [*filter(belief.is_placed, heard)]
            covariance[:size, :size] += belief.multipath_covariance(beacons)
        if self.lost or self.audit.doubts:
            site = spread(belief.parameters[BEACONS][:, belief.placed]) ** 2
            covariance += np.diag([site, site, site * (size == 3), np.pi**2 / 3])
        elif self.slip.alarm:
            covariance[:size, :size] += self.slip.alarm**2 * np.eye(size)
        return covariance

    def beacon_map(self) -> BeaconMap:
        if self.localize or self.belief is None:
            found = self.known.without(self.strays)
        else:
            found = self.belief.beacon_map()
        return replace(found, moved={**self.strays, **found.moved}) if self.strays else found

    def suggest(self, *hints: Hint) -> None:
        """Say where the robot may be just now. The first that the ranges bear out is taken up."""
        self._hints = Hints(*hints)
        self.history.listen_afresh()
        self._schedule.request_search()

    def switch(self, known: BeaconMap, localize: bool) -> None:
        """Go on in another map or mode. If it shares the frame, the pose is not lost."""
        belief, hint = self.belief, self.hint()
        self.calibration = belief.calibration() if belief else self.calibration
        self.known, self.localize = known, localize
        intake, history, pace = self.intake, self.history, self._pace
        self.reset()
        self.intake, self.history, self._pace = intake, history, pace
        history.prior_map = known.for_robot(self.calibration)
        history.trail.keep(np.inf)
        for name in known.beacons:
            intake.index.setdefault(name, len(intake.index))
        self.suggest(*[hint] if hint else [])
        if job := self.job(solving=False):
            self.adopt(job())

    def hint(self) -> Hint | None:
        """The present pose, if it is to be trusted."""
        return hint_of(self.belief) if self.belief and self.localized else None

    def add_range(self, time: float, beacon: str, distance: float, tag: str = "") -> None:
        if self.localize and beacon not in self.known.beacons:
            self.dropped[NOT_IN_MAP] += 1
        else:
            self.intake.add_range(time - self.settings.range_delay, beacon, distance, tag)

    def add_odometry(
        self,
        time: float,
        x: float,
        y: float,
        yaw: float,
        z: float = 0.0,
        roll: float = 0.0,
        pitch: float = 0.0,
    ) -> bool:
        """Advance to an odometry message. Returns whether it was usable."""
        if self.intake.clock.rewound:
            self.reset()
        position, angles = [float(x), float(y), float(z)], map(float, (yaw, roll, pitch))
        if not (motion := self.intake.add_odometry(Pose(float(time), position, *angles))):
            return False
        now = self.intake.odometer.reckoned
        self._hints.anchor(now)
        self.history.odometry.add(now)
        if self.audit.open:
            self.audit.history.odometry.add(now)
        if self.belief and self.slip.since is not None:
            motion = self.slip.distrusted(motion, self.belief)
        self._filter_in(motion)
        for measurement in self.intake.measurements(self.history):
            self._measure(measurement)
        if belief := self.belief:
            self.history.add_estimate(now.time, belief)
        return True

    def advance(self, time: float) -> bool:
        """Without odometry, advance to a range's stamp. Returns whether there is a new pose."""
        time -= self.settings.range_delay
        if last := self.intake.odometer.reported:
            since = time + self.intake.clock.offset - last.time
            if -LEAP_BACK < since < TICK:
                return False
            if since > OUTAGE and self.belief:  # it has surely not kept its velocity
                self.belief.state[self.belief.dimension + 1 :] = 0
                self.health.lose(last.time + since - TICK)
        return self.add_odometry(time, self._pace.travel(self.belief), 0.0, 0.0) and not self.lost

    def job(self, solving: bool = True) -> Job | None:
        """The work that is due, if any. No more is handed out until its result is adopted.

        Without `solving`, that is only ever a search for the robot, which is quick.
        """
        if self._auditing or self._backlog is not None:
            return None
        if solving and self.audit.open and (job := self.audit.job(self.intake.ids, self.vehicle)):
            self._auditing = True
            return job
        full = self.history.full
        if not (full or self._schedule.has_news) or len(self.history.odometry) < 3:
            return None
        if not (task := self._schedule.due(self._phase(), full, solving)):
            return None
        self._backlog = []
        history, ids, vehicle = self.history, self.intake.ids, self.vehicle
        setup = Setup(ids, self.settings, history.odometry.times[-1], vehicle, self.localize)
        if task is Task.RELOCALIZE:
            return self._search(setup)
        return Solve.of(history, setup, self.belief, self.audit.heights, task is Task.SOLVE)

    def adopt(self, outcome: Outcome) -> None:
        """Take the result of the job that is out."""
        if self._auditing:
            self._auditing = False
            return self._let_go(self.audit.adopt(outcome, self.lost))
        backlog, self._backlog = self._backlog, None
        if backlog is None:
            return
        if not self.belief and not isinstance(outcome, str):
            earlier, self._candidate = self._candidate, outcome
            if not confirms(outcome, earlier):
                outcome = "confirming the first fix; drive on"
        if isinstance(outcome, str):
            self.waiting_for = outcome
            self.mixed_tags = SEVERAL_BODIES in outcome
            if ELSEWHERE in outcome and self._hints:
                self._hints.reject()
                self._schedule.request_search()
        else:
            self._restart(outcome, backlog)
        history, belief = self.history, self.belief
        if history.full:
            summary = belief.beacon_map() if belief and not self.localize else None
            history.make_room(self.intake.ids, summary)
        succeeded, knows_noise = not isinstance(outcome, str), bool(history.prior_map.noise)
        self._schedule.finished(succeeded, bool(belief), len(history.ranges), knows_noise)

    def _search(self, setup: Setup) -> Relocalize:
        """From the ranges since the filter went wrong, if there is one."""
        history, belief, known = self.history, self.belief, self.beacon_map()
        hint = self._hints.first(self.intake.odometer.reckoned)
        since = (self.has_odometry and (self.slip.since or self.health.lost_since)) or -np.inf
        log = history.log(setup.ids, setup.vehicle, max(since, history.since_latest(2000)))
        if belief is None or self._solved is None:
            return Relocalize.first(log, setup, known.for_robot(self.calibration), hint)
        slipping = None if self.lost or hint or self._is_unproven() else belief.state.copy()
        return Relocalize.again(log, setup, known, self._solved, slipping, hint)

    def _is_unproven(self) -> bool:
        return self._hints.is_unproven(self.intake.odometer.travel)

    def _measure(self, measurement: Measurement) -> None:
        reading, belief = measurement.reading, self.belief
        innovation = self._filter_in(measurement)
        mapped = belief is not None and belief.is_mapped(reading.beacon)
        self.health.add(reading, innovation, mapped)
        if innovation and mapped:
            steady = self.slip.since is None
            self.slip.add(reading, innovation, self.health.lost_since)
            if steady and self.slip.since is not None:
                self.history.listen_afresh()
        disagrees = self.health.beacons[reading.beacon].disagrees
        # No beacon of a frozen map moves, so one that reads long is blocked. A solve could only
        # be misled by several such at once.
        long = innovation is not None and innovation.value > 0 and innovation.squared > OUTLIER**2
        if self.localize and long and self.slip.since is None and not self.lost:
            return
        if self.history.add_range(reading):
            placed = belief is not None and belief.predicts(reading)
            self._schedule.count(
                reading.beacon, placed, unsettled=disagrees or not (mapped and placed)
            )
        if self.audit.open and self.audit.history.spans(reading.time):
            self.audit.history.add_range(reading)

    def _filter_in(self, event: Motion | Measurement) -> Innovation | None:
        if self._backlog is not None:
            self._backlog.append(event)
        if not self._filter:
            return None
        if isinstance(event, Motion):
            self._filter.predict(event)
        elif -event.back.duration < STALEST and self._filter.belief.predicts(event.reading):
            return self._filter.update(event)
        return None

    def _phase(self) -> Phase:
        if self.belief is None:
            # A survey says nothing of the noise or the heights, so a robot that has to drive
            # to find its heading waits for a solve.
            saved = self.history.prior_map
            at_once = (
                saved.noise or self._hints or not self.has_odometry or len(self.lever_arms) > 1
            )
            in_a_map = self.localize or (len(saved.beacons) >= 3 and at_once)
            return Phase.SEARCHING if in_a_map else Phase.GATHERING
        if self.lost or self._hints:
            return Phase.LOST
        if self._is_unproven():
            return Phase.SLIPPING_ON
        if self.slip.since is None:
            return Phase.TRACKING
        lasting = self.intake.odometer.reckoned.time > self.slip.since + 2 * REVIEW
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
        if answer.method == RELOCALIZED:
            proving = self._is_unproven() and not self.lost
            self._hints.take(self.intake.odometer.travel)
            if proving and before and same_heading(before, belief):
                return
            if not self.has_odometry and not before:  # no trail would lead through the rest
                self.history.forget_before(keyframes.times[0])
        if before and answer.method == RELOCALIZED and len(before.state) == len(belief.state):
            belief, trail = (
                (self._solved or before).relocated(belief),
                self.history.trail.trajectory(),
            )
            earlier = trail[trail.times < keyframes.times[0]]
            keyframes = Trajectory.joined([earlier, keyframes.within(3)])
            if self.lost:
                self.audit.begin()  # its stretch may hold a kidnapping
            self._schedule.request_solve()
            self.slip = SlipDetector()
        if before and before.dimension != belief.dimension:
            self.slip = SlipDetector()
        kind = LiftedFilter if self.settings.filter != "joint" and is_liftable(belief) else Filter
        if self._filter and answer.method != RELOCALIZED:
            belief.blocked = tuple(b for b, run in self._filter.blocked.items() if run >= BLOCKED)
        self._filter, self._solved = kind(belief), belief.copy()
        for event in backlog:
            self._filter_in(event)
        first = self.has_odometry and not before and not self.known.beacons
        if first and (correction := self.correction):
            belief.move(correction.inverse())  # so that the first fix does not make the pose jump
            self._solved.move(correction.inverse())
            self._filter, keyframes = kind(belief), keyframes.moved(correction.inverse())
        self.history.trail.assign(keyframes)
        self.health.found()
        self.solutions, self.waiting_for = self.solutions + 1, ""
        self.mixed_tags = False
