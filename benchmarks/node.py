"""The range_slam node"""

import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Range

from benchmarks.common import cpu_seconds, header, row
from spectral_slam_ros import World, position_error, read_log, read_truth, simulate, track
from spectral_slam_ros.formats.messages import log_messages, stamp_seconds
from spectral_slam_ros.nodes.common import DEEP, make
from tools.demo import replay
from tools.harness import harness

LOADS = {"6 beacons": World(duration=100), "100 beacons": World(duration=100, beacons=100)}


def run(options: Namespace) -> None:
    header("At 50 times real time", "Messages lost", "Node, m", "`track`, m")
    for name in ("plaza1", "plaza2"):
        log, truth = read_log(name), read_truth(name)
        live, received = replay(Path(name), 50.0)
        offline = track(log)
        sent = len(log.odometry) + len(log.ranges)
        lost = sent - int(received["odometry"]) - int(received["ranges"])
        row(name, lost, *(position_error(s.times, s.poses, truth) for s in (live, offline)))
    print()
    header(
        "200 Hz odometry, 200 ranges a second",
        "Cores, with the solver",
        "Median delay, ms",
        "99th percentile",
        "Error, m",
    )
    for name, world in LOADS.items():
        row(
            name, *under_load(replace(world, odometry_rate=200, range_rate=200), options.first_seed)
        )


def under_load(world: World, seed: int) -> tuple[float, float, float, float]:
    """The delay is from publishing odometry to receiving its pose, in another process."""
    log, truth = simulate(world, seed)
    sent, delays, poses = {}, [], []

    def on_pose(message: PoseWithCovarianceStamped) -> None:
        stamp = stamp_seconds(message.header.stamp)
        at = message.pose.pose.position
        delays.append(time.perf_counter() - sent[stamp])
        poses.append((stamp - start, at.x, at.y))

    with harness() as ros, TemporaryDirectory() as scratch:
        outlets = {
            t: ros.node.create_publisher(kind, t, DEEP)
            for t, kind in {"odom": Odometry, "ranges": Range}.items()
        }
        ros.node.create_subscription(PoseWithCovarianceStamped, "/range_slam/pose", on_pose, DEEP)
        slam = ros.start("range_slam", map_file_name=Path(scratch, "map.yaml"))
        ros.wait(lambda: all(outlet.get_subscription_count() for outlet in outlets.values()))
        ros.pause(2)
        start, busy = time.time(), cpu_seconds(slam.pid)
        for when, topic, message in log_messages(log.shifted(start), make):
            if topic in outlets:
                ros.pause(when - time.time())
                sent[stamp_seconds(message.header.stamp)] = time.perf_counter()
                outlets[topic].publish(message)
        cores = (cpu_seconds(slam.pid) - busy) / world.duration
    table = np.array(poses)
    median, tail = np.quantile(delays, [0.5, 0.99]) * 1000
    return cores, median, tail, position_error(table[:, 0], table[:, 1:], truth)
