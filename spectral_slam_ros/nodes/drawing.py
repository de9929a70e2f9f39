"""Paths and markers for RViz."""

from array import array
from collections import Counter
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path as PathMessage
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.formats.messages import set_header, set_pose
from spectral_slam_ros.geometry.trajectory import Trajectory

MOST_POSES = 1200  # a longer Path takes too long to send
ORANGE = 1.0, 0.45, 0.15
YELLOW = 1.0, 0.85, 0.3
WHITE = 1.0, 1.0, 1.0
GREEN = 0.3, 0.85, 0.45
RED = 1.0, 0.2, 0.2


class PathDrawer:
    """Thins a path into a message. It reuses its poses, since making them is the slow part."""

    def __init__(self, frame: str) -> None:
        self._frame = frame
        self._poses = [PoseStamped() for _ in range(MOST_POSES)]
        for pose in self._poses:
            pose.header.frame_id = frame

    def __call__(self, path: Trajectory) -> PathMessage:
        count = len(path.times)
        thin = path[np.linspace(0, count - 1, min(count, MOST_POSES)).round().astype(int)]
        message = PathMessage(poses=self._poses[: len(thin.times)])
        set_header(message.header, float(thin.times.max(initial=0)), self._frame)
        columns = thin.times.tolist(), thin.positions.T.tolist(), thin.yaw.tolist()
        for pose, time, position, yaw in zip(message.poses, *columns, strict=True):
            set_header(pose.header, time, self._frame)
            set_pose(pose.pose.position, pose.pose.orientation, position, yaw)
        return message


def marker(
    group: str,
    kind: int,
    xy: complex,
    size: Sequence[float],
    colour: Sequence[float],
    alpha: float = 1.0,
    yaw: float = 0.0,
    z: float = 0.0,
) -> Marker:
    """A zero stamp makes RViz use the latest transform, whichever clock it is on."""
    red, green, blue = map(float, colour)
    drawn = Marker(ns=group, type=kind, color=ColorRGBA(r=red, g=green, b=blue, a=alpha))
    drawn.scale.x, drawn.scale.y, drawn.scale.z = map(float, size)
    set_pose(drawn.pose.position, drawn.pose.orientation, [xy.real, xy.imag, z], yaw)
    return drawn


def replacing(frame: str, markers: Sequence[Marker]) -> MarkerArray:
    """Markers that take the place of all earlier ones on their topic."""
    counts = Counter[str]()
    for drawn in markers:
        drawn.header.frame_id, drawn.id = frame, counts[drawn.ns]
        counts[drawn.ns] += 1
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers])


def image_message(pixels: Array, stamp: float) -> Image:
    """From bytes (H, W, 3) or (H, W, 1)."""
    height, width, channels = pixels.shape
    encoding = "rgb8" if channels == 3 else "mono8"
    message = Image(height=height, width=width, step=width * channels, encoding=encoding)
    message.data = array("B", pixels.tobytes())
    set_header(message.header, stamp, "camera")
    return message
