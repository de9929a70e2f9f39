"""The arena node: the thesis's camera robot, with odometry and beacon ranges as well."""

import cmath
import math
import time
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Range
from std_msgs.msg import Bool, Float64
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from spectral_slam_ros.formats import sensors
from spectral_slam_ros.formats.messages import odometry_messages, range_message, set_stamp
from spectral_slam_ros.nodes.arena_display import ArenaDisplay
from spectral_slam_ros.nodes.common import BaseNode, make
from spectral_slam_ros.nodes.drawing import image_message
from spectral_slam_ros.nodes.settings import SimulatorSettings
from spectral_slam_ros.nodes.spin import run
from spectral_slam_ros.sim.arena import Arena
from spectral_slam_ros.sim.arena_settings import RADIUS, ArenaSettings

BEACONS = np.array([0.05 + 0.1j, 0.95 + 0.05j, 0.9 + 0.95j, 0.1 + 0.85j])  # as shares of the sides
RANGE_NOISE, STEP_NOISE, TURN_NOISE = 0.5, 0.01, 0.005  # units, units and radians a step
COMMAND_TIMEOUT = 1.5  # steps
MAX_STEP_LENGTH = 10 * RADIUS  # a longer step could tunnel through a wall


class ArenaNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("arena")
        self._settings = self.declare(SimulatorSettings)
        layout = self.declare(ArenaSettings)
        self._arena = arena = Arena(layout, 1, self._settings.seed)
        self._beacons = BEACONS.real * layout.width + 1j * BEACONS.imag * layout.depth
        self._odom_xy, self._odom_yaw = complex(arena.xy[0]), float(arena.yaw[0])
        self._steps, self._step_wall_time = 1, 0.0  # the latter is monotonic time
        self._command, self._command_step = (0.0, 0.0), 0
        self._frame = arena.images()[0]

        kinds = {"/clock": Clock, "reward": Float64, "blocked": Bool, "image": Image}
        kinds |= {"odom": Odometry, "ranges": Range, "/tf": TFMessage}
        self._publishers_by_topic = self.publishers_of(kinds)
        self._display = ArenaDisplay(self, arena, self._settings.unit)
        self.follow("cmd_vel", sensors.COMMANDS, self._on_command)
        self.create_service(Trigger, "~/scatter", self._on_scatter)
        self.every(self._settings.step_period, self._on_tick)

    @property
    def _lockstep(self) -> bool:
        return self._settings.lockstep and not 0 < self._settings.lockstep_steps < self._steps

    @property
    def _time(self) -> float:
        return self._steps * self._settings.step_period

    def _on_command(self, message: Any) -> None:
        command = sensors.velocity(message)
        if math.isfinite(sum(command)):
            self._command, self._command_step = command, self._steps
            if self._lockstep:
                self._step()

    def _on_tick(self) -> None:
        if not self._lockstep:
            self._step()
        elif time.monotonic() - self._step_wall_time > self._settings.step_period / 2:
            self._publish_frame()  # repeated for late subscribers

    def _step(self) -> None:
        arena, period, unit = self._arena, self._settings.step_period, self._settings.unit
        linear, angular = (
            self._command if self._steps - self._command_step < COMMAND_TIMEOUT else (0.0, 0.0)
        )
        xy, yaw = complex(arena.xy[0]), float(arena.yaw[0])
        distance = np.clip([linear * period / unit], -MAX_STEP_LENGTH, MAX_STEP_LENGTH)
        images, rewards, bumped = arena.move(distance, np.array([angular * period]))
        self._steps += 1
        self._frame = images[0]
        self._step_wall_time = time.monotonic()
        self._publishers_by_topic["reward"].publish(Float64(data=float(rewards[0])))
        self._publishers_by_topic["blocked"].publish(Bool(data=bool(bumped[0])))
        self._publish_frame()

        self._publish_ranges_and_odometry(xy, yaw)
        self._display.route.append((self._time, arena.xy[0] * unit, arena.yaw[0]))

    def _publish_ranges_and_odometry(self, last_xy: complex, last_yaw: float) -> None:
        arena, unit, noise = self._arena, self._settings.unit, self._arena.rng.normal(size=5)
        for error, beacon in zip(noise[3:], (self._steps % 2, 2 + self._steps % 2), strict=True):
            distance = abs(arena.xy[0] - self._beacons[beacon]) + RANGE_NOISE * error
            reading = range_message(make, self._time, "ABCD"[beacon], float(distance * unit))
            self._publishers_by_topic["ranges"].publish(reading)

        moved = (arena.xy[0] - last_xy) * cmath.rect(1, self._odom_yaw - last_yaw)
        self._odom_xy += moved + STEP_NOISE * complex(*noise[:2])
        self._odom_yaw += arena.yaw[0] - last_yaw + TURN_NOISE * noise[2]
        pose = self._odom_xy * unit, self._odom_yaw
        for topic, message in odometry_messages(make, self._time, *pose):
            self._publishers_by_topic[topic].publish(message)

    def _publish_frame(self) -> None:
        clock = Clock()
        set_stamp(clock.clock, self._time)
        self._publishers_by_topic["/clock"].publish(clock)
        self._publishers_by_topic["image"].publish(image_message(self._frame, self._time))

    def _on_scatter(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._arena.scatter(np.ones(1, bool))
        self._display.route.clear()
        self._command = 0.0, 0.0
        self._step()
        response.success, response.message = True, "the robot is somewhere else"
        return response


def main() -> int:
    return run(ArenaNode)


if __name__ == "__main__":
    raise SystemExit(main())
