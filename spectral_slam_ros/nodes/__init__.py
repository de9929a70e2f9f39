"""ROS 2 nodes. They convert and schedule; the mathematics is elsewhere."""

from spectral_slam_ros.threads import use_one_thread

use_one_thread()
