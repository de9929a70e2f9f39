"""The one place from which the planner moves the robot, with the rules that keep that safe."""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped

from spectral_slam_ros.formats.messages import set_header
from spectral_slam_ros.nodes.common import BaseNode
from spectral_slam_ros.nodes.settings import PlannerSettings

GRACE = 0.03  # seconds


class Motors:
    def __init__(self, node: BaseNode, settings: PlannerSettings, topic: str) -> None:
        self._node, self._settings = node, settings
        kind = TwistStamped if settings.stamped else Twist
        self._publisher = node.create_publisher(kind, topic, 10)
        self.command: tuple[float, float] | None = None  # None while it leaves the robot to others
        self.vetoed = False  # whether forward motion was refused since the last `drive`
        self._bumper = self._near = False
        self._alarmed = 0.0  # when the bumper was pressed
        self._scanned: float | None = None
        node.follow("blocked", ["std_msgs/msg/Bool"], self._on_bumper, 10)
        node.follow("scan", ["sensor_msgs/msg/LaserScan"], self._on_scan, 1)
        if settings.repeat_period:
            node.every(settings.repeat_period, self._repeat)

    @property
    def bumped(self) -> bool:
        return self._bumper or self.vetoed

    @property
    def laser_lost(self) -> bool:
        timeout = self._settings.sensor_timeout
        return self._scanned is not None and time.monotonic() - self._scanned > timeout

    def drive(self, ahead: float, turn: float) -> None:
        most, most_turn = self._settings.max_speed, self._settings.max_turn_rate
        self.vetoed = ahead > 0 and (self._bumper or self._near)
        ahead = 0.0 if self.vetoed else max(-most, min(most, ahead))
        self.command = ahead, max(-most_turn, min(most_turn, turn))
        self._publish(*self.command)

    def stop(self) -> None:
        """One zero command, then silence, so that teleoperation works."""
        if self.command:
            self.command, self.vetoed = None, False
            self._publish(0.0, 0.0)

    def _repeat(self) -> None:
        if self.command:
            self._publish(*self.command)

    def _on_bumper(self, message: Any) -> None:
        if not self._bumper:
            self._alarmed = time.monotonic()
        self._bumper = message.data

    def _on_scan(self, scan: Any) -> None:
        ranges = np.asarray(scan.ranges)
        angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
        ahead = np.cos(angles) >= math.cos(self._settings.stop_angle)
        # REP 117: minus infinity is too near to measure. Zero and NaN are no reading.
        measured = (ranges > 0) & (ranges >= scan.range_min)
        near = (measured & (ranges < self._settings.stop_distance)) | (ranges == -np.inf)
        self._near = bool((near & ahead).any())
        self._scanned = time.monotonic()

    def guard(self) -> None:
        """Veto between steps. A frame that comes with the bump gets to answer it first."""
        pressed = self._bumper and time.monotonic() - self._alarmed > GRACE
        if self.command and self.command[0] > 0 and (pressed or self._near):
            self.drive(*self.command)

    def _publish(self, ahead: float, turn: float) -> None:
        message = twist = Twist()
        twist.linear.x, twist.angular.z = float(ahead), float(turn)
        if self._settings.stamped:
            message = TwistStamped(twist=twist)
            set_header(message.header, self._node.now(), self._settings.base_frame)
        self._publisher.publish(message)
