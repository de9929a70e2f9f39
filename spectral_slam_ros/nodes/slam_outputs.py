"""What a robot drives by: range_slam's pose, transform and velocity, and whether to trust them."""

import time
from collections import deque

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, TwistStamped
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from spectral_slam_ros.formats.messages import set_header, set_pose, transform
from spectral_slam_ros.geometry.rotations import padded
from spectral_slam_ros.nodes.common import BEST_EFFORT, LATCHED, BaseNode, Unspun, make, taken
from spectral_slam_ros.nodes.slam_settings import RangeSlamSettings
from spectral_slam_ros.slam.online.tracker import Tracker

UPRIGHT = np.ix_([0, 1, 2, 5], [0, 1, 2, 5])  # x, y, z and yaw within a 6 x 6 covariance
SAMPLE = 100  # messages of /tf that are searched for a rival at a time


class Outputs:
    def __init__(self, node: BaseNode, settings: RangeSlamSettings) -> None:
        self._settings = settings
        self._pose = node.create_publisher(PoseWithCovarianceStamped, "~/pose", 1000)
        self._velocity = node.create_publisher(TwistStamped, "~/velocity", 100)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._localized = node.create_publisher(Bool, "~/localized", LATCHED)
        quality = QoSProfile(depth=SAMPLE, reliability=BEST_EFFORT)
        self._everyones = node.create_subscription(
            TFMessage, "/tf", print, quality, callback_group=Unspun(), raw=True
        )
        self._pose_message = PoseWithCovarianceStamped()  # making one takes longer than sending it
        self._link = transform(make, 0.0, settings.map_frame, "", [0.0] * 3, 0.0)
        self._own_stamps: deque[tuple[int, int]] = deque(maxlen=20 * SAMPLE)
        self._rival_heard = -np.inf
        self.valid_until = 0.0  # the stamp of the latest transform
        self.localized = False
        self._localized.publish(Bool(data=False))

    def say_localized(self, localized: bool) -> None:
        if localized != self.localized:
            self.localized = localized
            self._localized.publish(Bool(data=localized))

    def publish_pose(self, tracker: Tracker, stamp: float) -> None:
        belief, odometry = tracker.belief, tracker.intake.odometer.reported
        if not (belief and odometry):
            return
        if self._pose.get_subscription_count():
            message, covariance = self._pose_message, np.zeros((6, 6))
            pose, position = message.pose.pose, [*belief.position[:2], belief.z]
            set_header(message.header, stamp, self._settings.map_frame)
            set_pose(pose.position, pose.orientation, position, belief.yaw, *odometry[3:])
            covariance[UPRIGHT] = tracker.spatial_covariance()
            message.pose.covariance = covariance.ravel()
            self._pose.publish(message)
        if not tracker.has_odometry and self._velocity.get_subscription_count():
            velocity = TwistStamped()
            set_header(velocity.header, stamp, self._settings.map_frame)
            linear, rates = velocity.twist.linear, belief.state[2 * belief.dimension + 1 :]
            linear.x, linear.y, linear.z = padded(belief.velocity.tolist())
            velocity.twist.angular.z = float(rates.sum())
            self._velocity.publish(velocity)

    def publish_transform(self, tracker: Tracker, stamp: float) -> None:
        """To the odometry's frame or, without odometry, to the base's."""
        settings, belief, link = self._settings, tracker.belief, self._link.transforms[0]
        if not settings.transform_publish_period or stamp <= 0:
            return
        if tracker.has_odometry and (correction := tracker.correction):
            link.child_frame_id, shift, yaw = (
                settings.odom_frame,
                correction.translation,
                correction.yaw,
            )
        elif not tracker.has_odometry and belief:
            link.child_frame_id, shift, yaw = (
                settings.base_frame,
                np.append(belief.position[:2], belief.z),
                belief.yaw,
            )
        else:
            return
        set_header(link.header, stamp, settings.map_frame)
        set_pose(link.transform.translation, link.transform.rotation, shift, yaw)
        self._own_stamps.append((link.header.stamp.sec, link.header.stamp.nanosec))
        self.valid_until = stamp
        self._tf.publish(self._link)

    def has_rival(self) -> bool:
        """Whether another node has lately published the same transform. It samples /tf."""
        settings = self._settings
        wanted, own = settings.map_frame.encode() + b"\0", set(self._own_stamps)
        for data in taken(self._everyones, SAMPLE) if settings.transform_publish_period else ():
            for link in deserialize_message(data, TFMessage).transforms if wanted in data else ():
                frames, stamp = (link.header.frame_id, link.child_frame_id), link.header.stamp
                if (
                    frames == (settings.map_frame, settings.odom_frame)
                    and (stamp.sec, stamp.nanosec) not in own
                ):
                    self._rival_heard = time.monotonic()
        return time.monotonic() < self._rival_heard + 3
