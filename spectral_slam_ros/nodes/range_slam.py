"""The range_slam node: the tracker, live, keeping to REP 105."""

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNodeMixin, TransitionCallbackReturn
from std_srvs.srv import Trigger

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.adapter import Reading
from spectral_slam_ros.formats.map_settings import MapSettings
from spectral_slam_ros.formats.messages import Placement, placement
from spectral_slam_ros.geometry.rotations import euler
from spectral_slam_ros.nodes.common import BaseNode
from spectral_slam_ros.nodes.diagnostics import ERROR, OK, WARN, Diagnostics, Status
from spectral_slam_ros.nodes.slam_display import SlamDisplay
from spectral_slam_ros.nodes.slam_outputs import Outputs
from spectral_slam_ros.nodes.slam_session import Session
from spectral_slam_ros.nodes.slam_settings import RangeSlamSettings
from spectral_slam_ros.nodes.slam_status import input_status, tracker_statuses
from spectral_slam_ros.nodes.sources import Sources
from spectral_slam_ros.nodes.spin import run
from spectral_slam_ros.nodes.worker import Worker
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.init.relocalization import Hint
from spectral_slam_ros.slam.online.jobs import Relocalize

DEAD_AFTER = 1.0  # seconds without odometry, or without ranges if there is none
CLICKED = 0.5, math.radians(15)  # RViz's deviations of a pose, which are AMCL's too
BAD_HINT = "initialpose is not finite, or not in the map's frame"


class RangeSlam(LifecycleNodeMixin, BaseNode):
    """It tracks once it is configured, and publishes while it is active."""

    def __init__(self) -> None:
        BaseNode.__init__(self, "range_slam")
        LifecycleNodeMixin.__init__(self)
        self._settings = settings = self.declare(RangeSlamSettings)
        name = f"{self.get_namespace()}/{self.get_name()}"
        files, slam = self.declare(MapSettings, read_only=False), self.declare(SlamSettings)
        self._session = Session(name, files, slam, self._initial_pose())
        self._tracker = tracker = self._session.tracker
        self._configured = self._active = False

        self._outputs = Outputs(self, settings)
        self._sources = Sources(self, settings, tracker.dropped, self._on_odometry, self._on_ranges)
        self.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_hint, 10)
        self.create_service(Trigger, "~/save_map", self._on_save_map)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.add_on_set_parameters_callback(self._on_parameters)
        self._display = SlamDisplay(self, tracker, settings.map_frame)
        Diagnostics(self, self._report)
        self._worker = Worker()
        self.every(settings.transform_publish_period or 0.05, self._on_tick)
        self.every(0.2, self._keep_house)
        if settings.map_save_period:
            self.every(settings.map_save_period, self._session.save_map)
        if settings.autostart:
            self.trigger_configure()
            self.trigger_activate()

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._become(configured=True, active=False)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        return self._become(configured=True, active=True)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return self._become(configured=True, active=False)

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self._session.save_pose(now=True)
        self._session.save_map()
        return self._become(configured=False, active=False)

    on_shutdown = on_cleanup

    def close(self) -> None:
        self._outputs.say_localized(False)
        self._session.save_pose(now=True)
        if self._session.save_map() or self._session.failed:
            self.get_logger().info(self._session.about)
        self._worker.close()

    def _become(self, configured: bool, active: bool) -> TransitionCallbackReturn:
        self._configured, self._active = configured, active
        return TransitionCallbackReturn.SUCCESS

    def _initial_pose(self) -> list[Hint]:
        """As a list, or in AMCL's own parameters."""
        given, pose = self._parameter_overrides, self._settings.initial_pose
        names = [f"initial_pose.{axis}" for axis in ("x", "y", "yaw")]
        if not pose and given.keys() & names:
            values = [given[name].value if name in given else 0.0 for name in names]
            pose = replace(self._settings, initial_pose=tuple(values)).initial_pose
        if not pose or not self._settings.set_initial_pose:
            return []
        return [Hint(pose[0], pose[1], pose[-1], *CLICKED)]

    def _on_odometry(self, stamp: float, pose: Placement) -> None:
        roll, pitch, yaw = euler(*pose[3:])
        if self._is_ready() and self._session.add_odometry(
            stamp, *pose[:2], yaw, pose[2], roll, pitch
        ):
            self._advanced(stamp)

    def _on_ranges(self, readings: list[Reading]) -> None:
        tracker, stamp = self._tracker, readings[0][0]
        if self._is_ready():
            tags = len(tracker.intake.tags)
            for reading in readings:
                tracker.add_range(*reading)
            if len(tracker.intake.tags) > tags:  # or the first fix might guess the new one's arm
                tracker.lever_arms = self._sources.lever_arms()
            if not tracker.has_odometry and tracker.advance(stamp):
                self._advanced(stamp - tracker.settings.range_delay)

    def _is_ready(self) -> bool:
        """It starts again if odometry turns out to be missing, or turns up after all."""
        has_odometry = self._sources.has_odometry
        if has_odometry is not None and has_odometry != self._tracker.has_odometry:
            self._tracker.has_odometry = has_odometry
            self._session.restart(self._tracker.known)
        return self._configured

    def _advanced(self, stamp: float) -> None:
        tracker, outputs = self._tracker, self._outputs
        if self._active:
            outputs.publish_pose(tracker, stamp)
        if not tracker.has_odometry and self._is_trusted():
            outputs.publish_transform(tracker, stamp)
        elif stamp >= outputs.valid_until:  # the first message, or a replay that outruns the timer
            self._publish_correction()
        self._exchange_work(poll=False)

    def _on_tick(self) -> None:
        self._exchange_work(poll=True)
        self._publish_correction()

    def _is_trusted(self) -> bool:
        tracker = self._tracker
        driver = self._sources.odometry if tracker.has_odometry else self._sources.ranges
        trusted = self._active and not tracker.misleading and not driver.is_silent(DEAD_AFTER)
        self._outputs.say_localized(trusted and tracker.localized)
        return trusted

    def _publish_correction(self) -> None:
        if self._is_trusted() and self._tracker.has_odometry:
            stamp = max(self._sources.odometry_time(), self._sources.odometry.stamp)
            self._outputs.publish_transform(self._tracker, stamp + self._settings.transform_timeout)

    def _exchange_work(self, poll: bool) -> None:
        if poll and (outcome := self._worker.poll()) is not None:
            self._tracker.adopt(outcome)
        # A search is too quick to be worth sending away, and need not wait for the worker to start.
        if job := self._tracker.job(solving=self._worker.idle):
            if isinstance(job, Relocalize):
                self._tracker.adopt(job())
            else:
                self._worker.submit(job)

    def _keep_house(self) -> None:
        self._sources.discover()
        self._tracker.lever_arms = self._sources.lever_arms()
        self._session.save_pose()
        if self._active:
            self._display.refresh()

    def _on_hint(self, message: PoseWithCovarianceStamped) -> None:
        pose, covariance = message.pose.pose, message.pose.covariance
        x, y, _, *orientation = placement(pose.position, pose.orientation)
        variances = float(max(covariance[0], covariance[7])), float(covariance[35])
        deviations = [
            v**0.5 if v > 0 else usual for v, usual in zip(variances, CLICKED, strict=True)
        ]
        hint = Hint(x, y, euler(*orientation)[2], *deviations)
        in_map = message.header.frame_id.lstrip("/") in ("", self._settings.map_frame)
        if not (in_map and math.isfinite(sum(hint))):
            self._tracker.dropped[BAD_HINT] += 1
        elif self._tracker.known.beacons or self._tracker.belief:
            self._session.suggest(hint)

    def _on_parameters(self, parameters: list[Any]) -> SetParametersResult:
        names = {entry.name for entry in fields(MapSettings)}
        changes = {each.name: each.value for each in parameters if each.name in names}
        try:
            if (files := replace(self._session.files, **changes)) != self._session.files:
                self._session.change(files)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _on_save_map(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = self._session.save_map()
        response.message = self._session.about
        if self._tracker.localize:
            response.message = "the map does not change in localization mode"
        elif self._tracker.belief is None:
            response.message = f"there is no new map to save: {self._tracker.waiting_for}"
        return response

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._session.restart()
        response.success = True
        response.message = "searching the map" if self._tracker.localize else "starting a new map"
        return response

    def _report(self) -> Iterator[Status]:
        settings = self._settings
        yield input_status(self._sources, self._tracker, settings)
        yield Status("map", ERROR if self._session.failed else OK, self._session.about)
        if self._outputs.has_rival():
            link = f"{settings.map_frame} to {settings.odom_frame}"
            yield Status("transform", ERROR, f"a second node publishes {link}; stop AMCL or SLAM")
        elif not self._active:
            yield Status("transform", WARN, "none: the node is not active")
        else:
            yield Status(
                "transform", OK, "localized" if self._outputs.localized else "not localized"
            )
        yield from tracker_statuses(self._tracker)


def main() -> int:
    return run(RangeSlam)


if __name__ == "__main__":
    raise SystemExit(main())
