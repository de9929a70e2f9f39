"""Publishes the planner's velocity commands, with speed limits and bumper and laser stops."""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped

from spectral_slam_ros.formats.messages import set_header
from spectral_slam_ros.formats.sensors import COMMANDS
from spectral_slam_ros.nodes.common import BaseNode
from spectral_slam_ros.nodes.settings import PlannerSettings

BUMPER_DELAY = 0.03  # seconds from a bumper press to `guard`'s veto


class Motors:
    def __init__(self, node: BaseNode, settings: PlannerSettings, topic: str) -> None:
        self._node, self._settings = node, settings
        self._topic, self._stamped = topic, settings.stamped
        self._publisher = node.create_publisher(TwistStamped if self._stamped else Twist, topic, 10)
        self._subscribers: set[bytes] = set()
        self.command: tuple[float, float] | None = None  # None while not publishing
        self.vetoed = False  # whether forward motion was refused since the last `drive`
        self._bumper = self._obstacle_near = False
        self._bumper_time = 0.0
        self._scan_time: float | None = None
        node.follow("blocked", ["std_msgs/msg/Bool"], self._on_bumper, 10)
        node.follow("scan", ["sensor_msgs/msg/LaserScan"], self._on_scan, 1)
        if not settings.stamped:
            node.every(0.1, self._follow_base)
        if settings.repeat_period:
            node.every(settings.repeat_period, self._repeat)

    @property
    def bumped(self) -> bool:
        return self._bumper or self.vetoed

    @property
    def is_heard(self) -> bool:
        """Whether anything subscribes to the commands, besides the learner."""
        subscribers = self._node.get_subscriptions_info_by_topic(self._topic)
        return any(info.node_name != "psr_learner" for info in subscribers)

    @property
    def laser_lost(self) -> bool:
        timeout = self._settings.sensor_timeout
        return self._scan_time is not None and time.monotonic() - self._scan_time > timeout

    def drive(self, linear: float, angular: float) -> None:
        max_speed, max_turn_rate = self._settings.max_speed, self._settings.max_turn_rate
        self.vetoed = linear > 0 and (self._bumper or self._obstacle_near)
        linear = 0.0 if self.vetoed else max(-max_speed, min(max_speed, linear))
        self.command = linear, max(-max_turn_rate, min(max_turn_rate, angular))
        self._publish(*self.command)

    def stop(self) -> None:
        """One zero command, then silence, so that teleoperation works."""
        if self.command:
            self.command, self.vetoed = None, False
            self._publish(0.0, 0.0)

    def _follow_base(self) -> None:
        """Switch between Twist and TwistStamped when a new subscriber wants the other.

        A recorder takes whichever type is published, so the one that differs is the base.
        """
        infos = self._node.get_subscriptions_info_by_topic(self._topic)
        kinds = {bytes(info.endpoint_gid): info.topic_type for info in infos}
        new = {kinds[gid] for gid in kinds.keys() - self._subscribers}
        self._subscribers = set(kinds)
        if COMMANDS[not self._stamped] in new:
            if self.command:  # whoever heard the last command must not go on with it
                self._publish(0.0, 0.0)
            self._node.destroy_publisher(self._publisher)
            self._stamped = not self._stamped
            kind = TwistStamped if self._stamped else Twist
            self._publisher = self._node.create_publisher(kind, self._topic, 10)

    def _repeat(self) -> None:
        if self.command:
            self._publish(*self.command)

    def _on_bumper(self, message: Any) -> None:
        if not self._bumper:
            self._bumper_time = time.monotonic()
        self._bumper = message.data

    def _on_scan(self, scan: Any) -> None:
        ranges = np.asarray(scan.ranges)
        angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        in_front = np.cos(angles) >= math.cos(self._settings.stop_angle)
        # REP 117: minus infinity is too near to measure. Zero and NaN are no reading.
        measured = (ranges > 0) & (ranges >= scan.range_min)
        near = (measured & (ranges < self._settings.stop_distance)) | (ranges == -np.inf)
        self._obstacle_near = bool((near & in_front).any())
        self._scan_time = time.monotonic()

    def guard(self) -> None:
        """Veto forward motion between steps.

        The bumper's veto is delayed, so that the policy can first react to the frame sent with it.
        """
        pressed = self._bumper and time.monotonic() - self._bumper_time > BUMPER_DELAY
        if self.command and self.command[0] > 0 and (pressed or self._obstacle_near):
            self.drive(*self.command)

    def _publish(self, linear: float, angular: float) -> None:
        message = twist = Twist()
        twist.linear.x, twist.angular.z = float(linear), float(angular)
        if self._stamped:
            message = TwistStamped(twist=twist)
            set_header(message.header, self._node.now(), self._settings.base_frame)
        self._publisher.publish(message)
