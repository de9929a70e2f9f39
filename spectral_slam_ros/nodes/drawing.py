"""Paths and markers for RViz."""

from array import array
from collections.abc import Iterable

import numpy as np
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import Path as PathMessage
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.formats.messages import set_header, set_planar
from spectral_slam_ros.slam.beacon_map import BeaconMap
from spectral_slam_ros.slam.path import Path

MOST_POSES = 1200  # a longer Path takes too long to send
ORANGE = 1.0, 0.45, 0.15
YELLOW = 1.0, 0.85, 0.3
WHITE = 1.0, 1.0, 1.0
GREEN = 0.3, 0.85, 0.45
CIRCLE = [Point(x=float(np.cos(a)), y=float(np.sin(a))) for a in np.linspace(0, 2 * np.pi, 73)]


class PathDrawer:
    """Thins a path into a message. It reuses its poses, since making them is the slow part."""

    def __init__(self, frame: str) -> None:
        self._frame = frame
        self._poses = [PoseStamped() for _ in range(MOST_POSES)]
        for pose in self._poses:
            pose.header.frame_id = frame

    def __call__(self, path: Path) -> PathMessage:
        count = len(path.times)
        thin = path[np.linspace(0, count - 1, min(count, MOST_POSES)).round().astype(int)]
        message = PathMessage(poses=self._poses[: len(thin.times)])
        set_header(message.header, float(thin.times.max(initial=0)), self._frame)
        for pose, time, xy, yaw in zip(
            message.poses, thin.times.tolist(), thin.xy.tolist(), thin.yaw.tolist(), strict=True
        ):
            set_header(pose.header, time, self._frame)
            set_planar(pose.pose.position, pose.pose.orientation, xy, yaw)
        return message


def marker(
    frame: str,
    group: str,
    index: int,
    kind: int,
    xy: complex,
    size: tuple[float, float, float],
    colour: tuple[float, float, float],
    alpha: float = 1.0,
    yaw: float = 0.0,
    z: float = 0.0,
    text: str = "",
) -> Marker:
    """A zero stamp makes RViz use the latest transform, whichever clock it is on."""
    red, green, blue = colour
    drawn = Marker(
        ns=group, id=index, type=kind, text=text, color=ColorRGBA(r=red, g=green, b=blue, a=alpha)
    )
    drawn.header.frame_id = frame
    drawn.scale.x, drawn.scale.y, drawn.scale.z = map(float, size)
    drawn.pose.position.z = float(z)
    set_planar(drawn.pose.position, drawn.pose.orientation, xy, yaw)
    return drawn


def replacing(markers: Iterable[Marker]) -> MarkerArray:
    """Markers that take the place of all earlier ones on their topic."""
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers])


def symbol_size(positions: Iterable[complex]) -> float:
    """A size that suits the site, from a table top to a field."""
    xy = np.array([*positions] or [0j])
    return float(xy.std() / 25) or 0.2


def beacon_markers(frame: str, beacon_map: BeaconMap) -> MarkerArray:
    """Each beacon, its id, and the region that holds it with 95% probability."""
    size = symbol_size(beacon.xy for beacon in beacon_map.beacons.values())
    markers = []
    for index, (name, beacon) in enumerate(beacon_map.beacons.items()):
        length, width, angle = beacon.ellipse()
        xy = beacon.xy
        z = beacon.z or 0.0
        region = (max(length, size / 100), max(width, size / 100), size / 100)
        markers += [
            marker(frame, "beacons", index, Marker.SPHERE, xy, (size,) * 3, ORANGE, 0.7, z=z),
            marker(
                frame,
                "labels",
                index,
                Marker.TEXT_VIEW_FACING,
                xy + 2j * size,
                (0, 0, 2 * size),
                WHITE,
                z=z,
                text=name,
            ),
            marker(
                frame,
                "uncertainty",
                index,
                Marker.CYLINDER,
                xy,
                region,
                YELLOW,
                0.8,
                angle,
                z + size / 2,
            ),
        ]
    return replacing(markers)


def range_circles(frame: str, circles: list[tuple[complex, float]]) -> MarkerArray:
    """A circle about each beacon at its latest range. They cross at the robot."""
    width = symbol_size(centre for centre, _ in circles) / 10
    markers = []
    for index, (centre, radius) in enumerate(circles):
        circle = marker(
            frame, "ranges", index, Marker.LINE_STRIP, centre, (width, 0, 0), ORANGE, 0.45
        )
        circle.points = [Point(x=point.x * radius, y=point.y * radius) for point in CIRCLE]
        markers.append(circle)
    return replacing(markers)


def image_message(pixels: Array, stamp: float, frame: str = "camera") -> Image:
    """From bytes (H, W, 3) or (H, W, 1)."""
    height, width, channels = pixels.shape
    message = Image(
        height=height,
        width=width,
        step=width * channels,
        encoding="rgb8" if channels == 3 else "mono8",
    )
    message.data = array("B", pixels.tobytes())
    set_header(message.header, stamp, frame)
    return message
