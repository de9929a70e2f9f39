"""The range_slam node"""

import time
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Range
from std_msgs.msg import Float32MultiArray

from benchmarks.common import cpu_seconds, header, row
from spectral_slam_ros import RangeLog, World, position_error, read_log, read_truth, simulate, track
from spectral_slam_ros.formats.messages import log_messages, range_topics, stamp_seconds
from spectral_slam_ros.nodes.common import DEEP, make
from spectral_slam_ros.slam.data.log import Truth
from spectral_slam_ros.slam.data.scoring import compare_positions
from tools.demo import replay
from tools.harness import harness, trajectory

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
        busy = replace(world, odometry_rate=200, range_rate=200)
        row(name, *under_load(busy, options.first_seed))
    if (lias := options.data / "field/lias_fast").exists():
        print()
        header("`lias_fast` in real time", "Ranges lost", "Cores, with the solver", "Error, m")
        row("A frame of eight ranges for each tag", *in_frames(read_log(lias), read_truth(lias)))


def in_frames(log: RangeLog, truth: Truth) -> tuple[int, float, float]:
    """As its driver sends them: no header, and a topic for each tag."""
    fields = {"range_type": "Float32MultiArray", "range_field": "data[]", "id_field": "index"}
    frames: dict[tuple[float, int], list[float]] = defaultdict(lambda: [0.0] * len(log.ids))
    for time_, tag, beacon, distance in zip(
        log.range_times.tolist(), log.tags, log.beacons, log.ranges.tolist(), strict=True
    ):
        frames[time_, tag][beacon] = distance
    with harness() as ros, TemporaryDirectory() as scratch:
        outlets = [ros.node.create_publisher(Float32MultiArray, t, DEEP) for t in range_topics(log)]
        poses = ros.record("/range_slam/pose", PoseWithCovarianceStamped)
        slam = ros.start("range_slam", map_file_name=Path(scratch, "map.yaml"), **fields)
        ros.wait(lambda: all(outlet.get_subscription_count() for outlet in outlets))
        ros.pause(2)
        shift, busy = time.time() - log.range_times[0], cpu_seconds(slam.pid)
        for (stamp, tag), ranges in frames.items():
            ros.pause(stamp + shift - time.time())
            outlets[tag].publish(Float32MultiArray(data=ranges))
        cores = (cpu_seconds(slam.pid) - busy) / np.ptp(log.range_times)
        ros.pause(2)
        lost = len(frames) * len(log.ids) - int(ros.statuses()["range_slam: inputs"]["ranges"])
    times, path = trajectory(poses)
    return lost, cores, compare_positions(times - shift, path[:, :2].T, truth, True)[1]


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
