"""The real nodes, each in a process of its own."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import error, resetting, to_truth

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped, TwistStamped
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Range
from std_msgs.msg import Float64
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from spectral_slam_ros import World, load_map, position_error, save_map, simulate, track
from spectral_slam_ros.formats.bag_writer import write_bag
from spectral_slam_ros.formats.messages import log_messages, stamp_seconds
from spectral_slam_ros.formats.parameter_file import driver_preset
from spectral_slam_ros.nodes.common import DEEP, make
from spectral_slam_ros.sim.flights import FLIGHTS, fly
from spectral_slam_ros.slam.data.scoring import compare_positions
from tools.harness import trajectory
from tools.samples import write_csv_log


class Robot:
    """Publishes a log as a robot's drivers would."""

    def __init__(self, ros, reliability=ReliabilityPolicy.RELIABLE):
        self.ros, quality = ros, QoSProfile(depth=DEEP, reliability=reliability)
        kinds = {"odom": Odometry, "ranges": Range}
        self.outlets = {
            topic: ros.node.create_publisher(kind, topic, quality) for topic, kind in kinds.items()
        }
        self.poses = ros.record("/range_slam/pose", PoseWithCovarianceStamped)
        self._tf = ros.record("/tf", TFMessage)
        ros.wait(ros.statuses)
        ros.wait(lambda: all(outlet.get_subscription_count() for outlet in self.outlets.values()))
        ros.pause(0.5)

    def drive(self, log, start=-np.inf, stop=np.inf):
        for count, (stamp, topic, message) in enumerate(log_messages(log, make)):
            if topic in self.outlets and start <= stamp < stop:
                self.outlets[topic].publish(message)
                if count % 4 == 0:
                    self.ros.pause(0.002)
        self.ros.pause(0.3)

    @property
    def transforms(self):
        return [link for message in self._tf for link in message.transforms]


def status(ros, name):
    return ros.statuses().get(f"range_slam: {name}", {"message": ""})


def test_a_bag_through_the_player_and_the_node(ros, tmp_path, world):
    log, truth = world
    write_bag(tmp_path / "bag", log, truth)
    poses = ros.record("/range_slam/pose", PoseWithCovarianceStamped)
    paths = [
        ros.record(t, PathMessage)
        for t in ("/range_slam/path", "/range_slam/dead_reckoning", "/truth/path")
    ]
    beacons, circles = (
        ros.record(f"/range_slam/{t}", MarkerArray) for t in ("beacons", "range_circles")
    )
    slam = ros.start("range_slam", use_sim_time=True)
    # The player draws the truth and then exits, so even a busy machine's node must keep up.
    player = ros.start("log_player", log=tmp_path / "bag", rate=10)
    ros.wait(lambda: player.poll() is not None, 60)
    ros.wait(lambda: status(ros, "inputs").get("odometry") == str(len(log.odometry)))

    assert player.returncode == 0
    assert status(ros, "inputs")["ranges"] == str(len(log.ranges))
    assert status(ros, "beacon B0")["message"] == "mapped"
    assert position_error(*trajectory(poses), truth) < 1.5 * error(track(log), truth)
    assert 0 < poses[-1].pose.covariance[0] < 0.1 and 0 < poses[-1].pose.covariance[35] < 0.1
    ends = [
        complex(p[-1].poses[-1].pose.position.x, p[-1].poses[-1].pose.position.y) for p in paths
    ]
    assert abs(ends[0] - ends[2]) < 0.5 < abs(ends[0] - ends[1])
    assert {marker.text for marker in beacons[-1].markers} == {"", *log.ids}
    assert any(marker.points for marker in circles[-1].markers)
    assert ros.stop(slam) == 0
    assert set(load_map(tmp_path / "ros/range_slam/map.yaml").beacons) == set(log.ids)


def test_the_transform_keeps_to_rep_105(ros, world):
    ros.start("range_slam", transform_timeout=1)
    robot, log = Robot(ros, ReliabilityPolicy.BEST_EFFORT), resetting(world[0], 100).shifted(5000)
    assert not robot.transforms
    robot.drive(log, stop=5000.05)
    ros.wait(lambda: robot.transforms)
    first = robot.transforms[0]
    assert (first.header.frame_id, first.child_frame_id) == ("map", "odom")
    assert (first.transform.translation.x, first.transform.rotation.w) == (0, 1)
    assert stamp_seconds(first.header.stamp) == pytest.approx(5001, abs=0.2)

    robot.drive(log, start=5000.05)
    ros.wait(lambda: "silent" in status(ros, "inputs")["message"])
    last = robot.transforms[-1]
    # They go on between messages, but not for long after the odometry has died.
    assert (
        log.odometry_times[-1] + 1.5
        < stamp_seconds(last.header.stamp)
        < log.odometry_times[-1] + 3.5
    )
    turn = complex(last.transform.rotation.w, last.transform.rotation.z) ** 2
    composed = complex(last.transform.translation.x, last.transform.translation.y) + turn * complex(
        *log.odometry[-1, :2]
    )
    times, poses = trajectory(robot.poses)
    assert composed == pytest.approx(complex(*poses[-1, :2]), abs=0.2)
    assert position_error(times - 5000, poses, world[1]) < 0.3
    assert status(ros, "inputs")["odometry resets"] == "1"


def test_saving_resetting_and_looping_lose_no_map(ros, tmp_path, world):
    path, log = tmp_path / "site.yaml", world[0].shifted(100)
    slam = ros.start("range_slam", map_file_name=path, transform_publish_period=0)
    robot = Robot(ros)
    assert not ros.call("/range_slam/save_map").success and not path.exists()
    robot.drive(log)
    assert ros.call("/range_slam/save_map").success

    robot.drive(log, stop=103)
    ros.wait(lambda: "no fix" in status(ros, "tracker")["message"])
    saved = path.read_bytes()
    robot.drive(log, start=103)
    assert ros.call("/range_slam/reset").success
    assert ros.stop(slam, signal.SIGTERM) == 0
    assert path.read_bytes() == saved
    assert len(load_map(path).beacons) == len(load_map(tmp_path / "site-2.yaml").beacons) == 6
    assert not robot.transforms


def test_periodic_saves_survive_a_kill(ros, tmp_path, world):
    slam = ros.start("range_slam", map_file_name=tmp_path / "site.yaml", map_save_period=0.01)
    Robot(ros).drive(world[0].shifted(100))
    children = Path(f"/proc/{slam.pid}/task/{slam.pid}/children").read_text().split()
    ros.stop(slam, signal.SIGKILL)
    assert len(load_map(tmp_path / "site.yaml").beacons) == 6
    commands = [Path(f"/proc/{child}/cmdline") for child in children]
    ros.wait(lambda: not any(path.exists() and path.read_bytes() for path in commands))


def test_localization_waits_until_found(ros, tmp_path, world, solved):
    save_map(tmp_path / "site.yaml", solved.map)
    saved = (tmp_path / "site.yaml").read_bytes()
    log, truth = simulate(World(duration=40), 3, drive=1)
    slam = ros.start("range_slam", mode="localization", map_file_name=tmp_path / "site.yaml")
    robot = Robot(ros)
    robot.drive(log.shifted(100), stop=100.5)
    assert not robot.transforms
    robot.drive(log.shifted(100), start=100.5)
    ros.wait(lambda: robot.transforms and robot.poses)
    ros.wait(lambda: stamp_seconds(robot.poses[-1].header.stamp) > 139.95)  # it may lag behind
    last = complex(*trajectory(robot.poses)[1][-1, :2])
    assert to_truth(solved, world[1])(last) == pytest.approx(complex(*truth.path[-1]), abs=0.4)
    assert ros.stop(slam) == 0
    assert (tmp_path / "site.yaml").read_bytes() == saved


def test_diagnostics_name_bad_readings_and_mixed_clocks(ros):
    ros.start("range_slam", base_frame="base_footprint")
    robot = Robot(ros)
    assert "/odom is silent" in status(ros, "inputs")["message"]

    def publish_and_check():
        now = time.time()
        odometry, reading = Odometry(child_frame_id="base_link"), Range(range=float("nan"))
        odometry.header.stamp.sec, reading.header.stamp.sec = int(now), int(now) + 900
        robot.outlets["odom"].publish(odometry)
        robot.outlets["ranges"].publish(reading)
        ros.pause(0.1)
        return "mixed clocks: ranges are stamped +900.0 s" in status(ros, "inputs")["message"]

    ros.wait(publish_and_check)
    assert "base_frame is base_footprint" in status(ros, "inputs")["message"]
    assert int(status(ros, "inputs")["dropped: range is not a positive, finite number"]) > 0


def test_topics_that_appear_later_and_have_no_header(ros):
    ros.start("range_slam", "--params-file", str(driver_preset("tiers_float")), tag="n_5")
    ros.wait(ros.statuses)
    names = ("n_5/n_1", "n_2/n_5", "n_6/n_3")
    outlets = [
        ros.node.create_publisher(Float64, f"/uwb/tof/{name}/distance", 10) for name in names
    ]
    ros.wait(lambda: all(outlet.get_subscription_count() for outlet in outlets[:2]))
    ros.pause(0.5)
    for outlet in outlets:
        outlet.publish(Float64(data=3.0))
    ros.wait(lambda: status(ros, "inputs")["ranges"] == "2")
    assert {name for name in ros.statuses() if "beacon" in name} == {
        f"range_slam: beacon n_{n}" for n in (1, 2)
    }


@pytest.mark.parametrize("name", ["drone with three tags", "bare drone"])
def test_a_flight_through_a_bag_and_the_node(ros, tmp_path, name):
    log, truth = fly(replace(FLIGHTS[name], duration=60), 0)
    write_bag(tmp_path / "bag", log, truth)
    poses = ros.record("/range_slam/pose", PoseWithCovarianceStamped)
    velocities, tf = ros.record("/range_slam/velocity", TwistStamped), ros.record("/tf", TFMessage)
    path = ros.record("/truth/path", PathMessage)
    ros.start("range_slam", use_sim_time=True)
    player = ros.start("log_player", log=tmp_path / "bag", rate=8)
    ros.wait(lambda: player.poll() is not None, 60)

    late = poses[len(poses) // 2 :]
    times = np.array([stamp_seconds(pose.header.stamp) for pose in late])
    positions = np.array([[getattr(p.pose.pose.position, axis) for p in late] for axis in "xyz"])
    assert compare_positions(times, positions, truth, either_mirror=True)[1] < 0.15
    assert np.ptp([pose.pose.position.z for pose in path[-1].poses]) > 1
    children = {t.child_frame_id for m in tf for t in m.transforms if t.header.frame_id == "map"}
    assert children == {"odom" if len(log.odometry) else "base_link"}
    if not len(log.odometry):
        time, linear = stamp_seconds(velocities[-1].header.stamp), velocities[-1].twist.linear
        speed = np.linalg.norm(np.diff(truth.at(np.array([time - 0.5, time]), 3))) / 0.5
        assert np.linalg.norm([linear.x, linear.y, linear.z]) == pytest.approx(speed, abs=0.3)


def test_the_player_can_use_the_wall_clock(ros, tmp_path, world):
    odometry, _ = ros.record("/odom", Odometry), ros.record("/ranges", Range)
    ros.start("log_player", log=write_csv_log(tmp_path / "log", world[0]), publish_clock=False)
    ros.wait(lambda: len(odometry) > 3)
    assert stamp_seconds(odometry[-1].header.stamp) == pytest.approx(time.time(), abs=5)


@pytest.mark.parametrize(
    ("node", "parameters", "cause"),
    [
        ("range_slam", {"mode": "localization"}, "needs a map_file_name"),
        ("range_slam", {"mode": "localization", "map_file_name": "absent.yaml"}, "No such file"),
        ("range_slam", {"transform_timeout": -1}, "transform_timeout"),
        ("range_slam", {"tag": "7", "range_topics": ["uwb"]}, "nothing says which tag"),
        ("log_player", {"log": "absent"}, "No such file"),
    ],
)
def test_bad_parameters_end_the_node_with_one_message(ros, capfd, node, parameters, cause):
    assert ros.start(node, **parameters).wait(30) == 2
    message = capfd.readouterr().err
    assert cause in message and "Traceback" not in message


def test_another_sites_map_is_reported_and_left_as_it_is(ros, tmp_path, solved):
    save_map(tmp_path / "site.yaml", solved.map)
    slam = ros.start("range_slam", map_file_name=tmp_path / "site.yaml")
    robot = Robot(ros)
    robot.drive(simulate(World(duration=200), 9)[0].shifted(5000))
    ros.wait(lambda: status(ros, "tracker")["message"].startswith("wrong map"))
    assert not robot.poses or robot.poses[-1].pose.covariance[0] > 10
    assert ros.stop(slam) == 0
    assert load_map(tmp_path / "site.yaml") == solved.map


def test_the_demo_scores_what_the_node_published(tmp_path, world):
    log, truth = world
    write_bag(tmp_path / "bag", log, truth)
    command = [sys.executable, "-m", "tools.demo", tmp_path / "bag", "--rate=15", "-o", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["received"] == {"odometry": len(log.odometry), "ranges": len(log.ranges)}
    assert summary["position_error"] < 0.3
