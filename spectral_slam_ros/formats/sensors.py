"""Camera, vector-sensor and command messages as arrays, from rclpy or from a bag."""

from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.adapter import field_reader
from spectral_slam_ros.formats.images import pixels, read_picture
from spectral_slam_ros.psr.camera import thumbnail_shape, thumbnails
from spectral_slam_ros.psr.settings import RobotSettings

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
COMMANDS = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
REWARD, FLAG = "std_msgs/msg/Float64", "std_msgs/msg/Bool"
COLLISION_TOPICS = ("blocked", "collision")  # a bumper, and the planner's own vetoes


class Observer:
    """Turns a sensor's messages into observations: thumbnails, or the numbers at some fields."""

    def __init__(self, settings: RobotSettings, image_size: int) -> None:
        self.kinds = (settings.sensor_type,) if settings.sensor_type else IMAGES
        self._fields = [field_reader(path) for path in settings.sensor_fields]
        self._size, self._goal_file = image_size, settings.goal_image

    def __call__(self, message: Any) -> Array:
        return self.whole(message) if self._fields else self._thumbnail(pixels(message))

    def whole(self, message: Any) -> Array:
        """Likewise, but an image keeps its size."""
        if not self._fields:
            return pixels(message)
        try:
            values = np.array([value for read in self._fields for value in read(message)], float)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"sensor_fields do not fit the messages: {error}") from error
        if not np.isfinite(values).all():
            raise InputError("an observation is not finite")
        return values

    def goal(self) -> Array | None:
        """The picture of the goal as an observation, if there is one."""
        return self._thumbnail(read_picture(self._goal_file)) if self._goal_file else None

    def _thumbnail(self, image: Array) -> Array:
        return thumbnails(image[None], thumbnail_shape(image[None], self._size))[0].copy()


def velocity(message: Any) -> tuple[float, float]:
    twist = getattr(message, "twist", message)
    return twist.linear.x, twist.angular.z
