"""The arena node: the thesis's camera robot, with odometry and beacon ranges as well."""

import cmath
import math
import time
from collections import deque
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Range
from std_msgs.msg import Bool, Float64
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from spectral_slam_ros.formats import sensors
from spectral_slam_ros.formats.messages import odometry_messages, range_message, set_stamp
from spectral_slam_ros.nodes.common import DEEP, LATCHED, BaseNode, make
from spectral_slam_ros.nodes.drawing import WHITE, PathDrawer, image_message, marker, replacing
from spectral_slam_ros.nodes.settings import SimulatorSettings
from spectral_slam_ros.nodes.spin import run
from spectral_slam_ros.sim.arena import OBSTACLE, WALL_HEIGHT, Arena
from spectral_slam_ros.sim.arena_settings import RADIUS, ArenaSettings
from spectral_slam_ros.slam.path import Path

FRAME = "map"  # the odometry starts at the true pose, so range_slam's frame is nearly the arena's
BEACONS = np.array([0.05 + 0.1j, 0.95 + 0.05j, 0.9 + 0.95j, 0.1 + 0.85j])  # as shares of the sides
RANGE_NOISE, STEP_NOISE, TURN_NOISE = 0.5, 0.01, 0.005  # units, units and radians a step
COMMAND_LASTS = 1.5  # steps


class ArenaNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("arena")
        self._settings = self.declare(SimulatorSettings)
        layout = self.declare(ArenaSettings)
        self._arena = arena = Arena(layout, 1, self._settings.seed)
        self._beacons = BEACONS.real * layout.width + 1j * BEACONS.imag * layout.depth
        self._odometry = complex(arena.xy[0]), float(arena.yaw[0])
        self._steps, self._command, self._commanded, self._stepped = 1, (0.0, 0.0), 0, 0.0
        self._route: deque[tuple[float, complex, float]] = deque(maxlen=200)
        self._frame = arena.images()[0]

        kinds = {"/clock": Clock, "reward": Float64, "blocked": Bool, "image": Image}
        kinds |= {"odom": Odometry, "ranges": Range, "/tf": TFMessage}
        self._outlets = {
            topic: self.create_publisher(kind, topic, DEEP) for topic, kind in kinds.items()
        }
        self._markers = self.create_publisher(MarkerArray, "~/markers", LATCHED)
        self._routes = self.create_publisher(PathMessage, "~/route", 1)
        self._draw_route = PathDrawer(FRAME)
        self.follow("cmd_vel", sensors.COMMANDS, self._on_command)
        self.create_service(Trigger, "~/scatter", self._on_scatter)
        self.every(self._settings.step_period, self._on_tick)
        self.every(0.2, self._show)

    @property
    def _lockstep(self) -> bool:
        return self._settings.lockstep and not 0 < self._settings.lockstep_steps < self._steps

    def _on_command(self, message: Any) -> None:
        command = sensors.velocity(message)
        if math.isfinite(sum(command)):
            self._command, self._commanded = command, self._steps
            if self._lockstep:
                self._step()

    def _on_tick(self) -> None:
        if not self._lockstep:
            self._step()
        elif time.monotonic() - self._stepped > self._settings.step_period / 2:
            self._publish_frame()  # again, for whoever has just joined

    def _step(self) -> None:
        arena, period, unit = self._arena, self._settings.step_period, self._settings.unit
        ahead, turn = self._command if self._steps - self._commanded < COMMAND_LASTS else (0.0, 0.0)
        xy, yaw = complex(arena.xy[0]), float(arena.yaw[0])
        distance = np.clip(
            [ahead * period / unit], -10 * RADIUS, 10 * RADIUS
        )  # no jumping through walls
        images, rewards, bumped = arena.move(distance, np.array([turn * period]))
        self._steps = self._steps + 1
        self._frame = images[0]
        self._stepped = time.monotonic()
        self._outlets["reward"].publish(Float64(data=float(rewards[0])))
        self._outlets["blocked"].publish(Bool(data=bool(bumped[0])))
        self._publish_frame()

        now, noise = self._steps * period, arena.rng.normal(size=5)
        moved = (arena.xy[0] - xy) * cmath.rect(1, self._odometry[1] - yaw) + STEP_NOISE * complex(
            *noise[:2]
        )
        self._odometry = (
            self._odometry[0] + moved,
            self._odometry[1] + arena.yaw[0] - yaw + TURN_NOISE * noise[2],
        )
        for error, beacon in zip(noise[3:], (self._steps % 2, 2 + self._steps % 2), strict=True):
            distance = abs(arena.xy[0] - self._beacons[beacon]) + RANGE_NOISE * error
            self._outlets["ranges"].publish(
                range_message(make, now, "ABCD"[beacon], float(distance * unit))
            )
        for topic, message in odometry_messages(
            make, now, self._odometry[0] * unit, self._odometry[1]
        ):
            self._outlets[topic].publish(message)
        self._route.append((now, arena.xy[0] * unit, arena.yaw[0]))

    def _publish_frame(self) -> None:
        clock = Clock()
        now = self._steps * self._settings.step_period
        set_stamp(clock.clock, now)
        self._outlets["/clock"].publish(clock)
        self._outlets["image"].publish(image_message(self._frame, now))

    def _on_scatter(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._arena.scatter(np.ones(1, bool))
        self._route.clear()
        self._command = 0.0, 0.0
        self._step()
        response.success, response.message = True, "the robot is somewhere else"
        return response

    def _show(self) -> None:
        if self._route and self._routes.get_subscription_count():
            self._routes.publish(
                self._draw_route(Path(*map(np.array, zip(*self._route, strict=True))))
            )
        if not self._markers.get_subscription_count():
            return
        arena, unit = self._arena, self._settings.unit
        width, depth = arena.settings.width, arena.settings.depth
        walls = [
            (width / 2, depth + 0.5, width, 1),
            (width + 0.5, depth / 2, 1, depth),
            (width / 2, -0.5, width, 1),
            (-0.5, depth / 2, 1, depth),
        ]
        height, xy, markers = WALL_HEIGHT * unit, arena.xy[0] * unit, []
        for index, (x, y, *size) in enumerate(np.vstack([walls, arena.boxes]) * unit):
            red, green, blue = (arena.palette[min(index, OBSTACLE)] / 255).tolist()
            markers.append(
                marker(
                    FRAME,
                    "walls",
                    index,
                    Marker.CUBE,
                    complex(x, y),
                    (size[0], size[1], height),
                    (red, green, blue),
                    0.8,
                    z=height / 2,
                )
            )
        across = 2 * RADIUS * unit
        markers.append(
            marker(FRAME, "robot", 0, Marker.CYLINDER, xy, (across, across, unit), WHITE)
        )
        markers.append(
            marker(
                FRAME,
                "robot",
                1,
                Marker.ARROW,
                xy,
                (across, unit, unit),
                (1.0, 0.2, 0.2),
                yaw=arena.yaw[0],
                z=unit,
            )
        )
        self._markers.publish(replacing(markers))


def main() -> int:
    return run(ArenaNode)


if __name__ == "__main__":
    raise SystemExit(main())
