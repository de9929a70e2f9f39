"""What the arena shows in RViz: its walls, the robot, and the route behind it."""

from collections import deque

import numpy as np
from nav_msgs.msg import Path as PathMessage
from visualization_msgs.msg import Marker, MarkerArray

from spectral_slam_ros.geometry.planar import rows
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.nodes.common import LATCHED, BaseNode
from spectral_slam_ros.nodes.drawing import RED, WHITE, PathDrawer, marker, replacing
from spectral_slam_ros.sim.arena import OBSTACLE, WALL_HEIGHT, Arena
from spectral_slam_ros.sim.arena_settings import RADIUS

FRAME = "map"  # the odometry starts at the true pose, so range_slam's frame is nearly the arena's


class ArenaDisplay:
    def __init__(self, node: BaseNode, arena: Arena, unit: float) -> None:
        self._arena, self._unit, self._draw_route = arena, unit, PathDrawer(FRAME)
        self.route: deque[tuple[float, complex, float]] = deque(maxlen=200)
        self._markers = node.create_publisher(MarkerArray, "~/markers", LATCHED)
        self._routes = node.create_publisher(PathMessage, "~/route", 1)
        node.every(0.2, self._show)

    def _show(self) -> None:
        if self.route and self._routes.get_subscription_count():
            times, xy, yaw = map(np.array, zip(*self.route, strict=True))
            route = Trajectory.of(times, rows(xy, yaw))
            self._routes.publish(self._draw_route(route))
        if self._markers.get_subscription_count():
            self._markers.publish(replacing(FRAME, self._walls() + self._robot()))

    def _walls(self) -> list[Marker]:
        arena, height = self._arena, WALL_HEIGHT * self._unit
        width, depth = arena.settings.width, arena.settings.depth
        north, south = (width / 2, depth + 0.5, width, 1), (width / 2, -0.5, width, 1)
        east, west = (width + 0.5, depth / 2, 1, depth), (-0.5, depth / 2, 1, depth)
        boxes = np.vstack([north, east, south, west, arena.boxes]) * self._unit
        colours = arena.palette[np.minimum(np.arange(len(boxes)), OBSTACLE)] / 255
        return [
            marker("walls", Marker.CUBE, complex(x, y), (*size, height), colour, 0.8, z=height / 2)
            for (x, y, *size), colour in zip(boxes, colours, strict=True)
        ]

    def _robot(self) -> list[Marker]:
        unit, yaw = self._unit, self._arena.yaw[0]
        xy, across = self._arena.xy[0] * unit, 2 * RADIUS * unit
        return [
            marker("robot", Marker.CYLINDER, xy, (across, across, unit), WHITE),
            marker("robot", Marker.ARROW, xy, (across, unit, unit), RED, yaw=yaw, z=unit),
        ]
