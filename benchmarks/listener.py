"""A node that takes range_slam's inputs and the clock, and does nothing with them."""

import rclpy
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Range

from spectral_slam_ros.nodes.common import DEEP

if __name__ == "__main__":
    rclpy.init(args=["--ros-args", "-p", "use_sim_time:=true"])
    node = rclpy.create_node("listener")
    for topic, kind in (("odom", Odometry), ("ranges", Range)):
        node.create_subscription(kind, topic, lambda _: None, DEEP)
    rclpy.spin(node)
