"""A working day of the real node in a saved map: starts, rests, mishaps and neighbours."""

import cmath
import math
import signal
import time
from contextlib import contextmanager
from itertools import chain

import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Range
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from spectral_slam_ros import load_map, save_map
from spectral_slam_ros.formats.messages import (
    odometry_messages,
    range_message,
    set_pose,
    stamp_of,
    transform,
)
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.nodes.common import DEEP, LATCHED, make
from tools.harness import harness
from tools.warehouse import Robot, site_map


@pytest.fixture(scope="module")
def mapped():
    """By a robot that is calibrated like none of those that use it."""
    return site_map(Robot(seed=99, tags={"": 0.3j}, wheel_scale=1.04))


@pytest.fixture
def site(tmp_path, mapped):
    save_map(tmp_path / "site.yaml", mapped)
    return tmp_path / "site.yaml"


class Rig:
    """A robot's drivers, and what Nav2 would make of the node's answers."""

    def __init__(self, ros, robot, namespace="", odometry="odom"):
        self.ros, self.robot, self.namespace, self._odometry = ros, robot, namespace, odometry
        topics = {f"ranges/tag_{tag}" if tag else "ranges": Range for tag in robot.tags}
        topics |= {"odom": Odometry} if odometry == "odom" else {"tf": TFMessage}
        self._outlets = {
            t: ros.node.create_publisher(k, f"{namespace}/{t}", DEEP) for t, k in topics.items()
        }
        self.poses = ros.record(f"{namespace}/range_slam/pose", PoseWithCovarianceStamped)
        self._localized = ros.record(f"{namespace}/range_slam/localized", Bool, LATCHED)
        self._tf = ros.record(f"{namespace}/tf", TFMessage)

    def start(self, site, *arguments, **parameters):
        remaps = ["-r", f"__ns:={self.namespace}", "-r", "/tf:=tf"] if self.namespace else []
        parameters = {"mode": "localization", "map_file_name": site} | parameters
        self.process = self.ros.start("range_slam", *remaps, *arguments, **parameters)
        self.ros.wait(lambda: self._localized)
        self.ros.wait(lambda: all(o.get_subscription_count() for o in self._outlets.values()))
        self.ros.pause(0.5)
        return self

    def play(self, steps, ranges=True, pace=0.002):
        for count, step in enumerate(steps):
            for stamp, beacon, distance, tag in step.ranges * ranges:
                topic = f"ranges/tag_{tag}" if tag else "ranges"
                self._outlets[topic].publish(range_message(make, stamp, beacon, distance))
            x, y, yaw = step.odometry
            messages = dict(odometry_messages(make, step.stamp, complex(x, y), yaw))
            self._outlets[self._odometry].publish(
                messages["odom" if self._odometry == "odom" else "/tf"]
            )
            self.last = step
            if count % 4 == 0 or pace > 0.01:
                self.ros.pause(pace)
            if count % 200 == 199 and self.poses:
                self._catch_up()
        if self.poses:
            self._catch_up()
        self.ros.pause(0.2)

    def _catch_up(self):
        deadline = time.monotonic() + 5
        self.ros.wait(
            lambda: (
                abs(stamp_of(self.poses[-1]) - self.last.stamp) < 0.01
                or time.monotonic() > deadline
            )
        )

    @property
    def localized(self):
        return self._localized[-1].data

    @property
    def transforms(self):
        return [t for m in self._tf for t in m.transforms if t.header.frame_id == "map"]

    def sends_transforms(self):
        self.ros.pause(0.1)
        self._tf.clear()
        self.ros.pause(0.2)
        return bool(self.transforms)

    def assert_within(self, metres, degrees):
        """Of the pose that TF gives."""
        link, (x, y, yaw) = self.transforms[-1].transform, self.last.odometry
        turn = complex(link.rotation.w, link.rotation.z) ** 2
        xy = complex(link.translation.x, link.translation.y) + turn * complex(x, y)
        assert self.localized
        assert abs(xy - self.last.xy) < metres
        assert abs(math.degrees(wrap(cmath.phase(turn) + yaw - self.last.yaw))) < degrees

    def status(self, name):
        return self.ros.statuses().get(
            f"{self.namespace}/range_slam: {name}".lstrip("/"), {"message": ""}
        )

    def suggest(self, xy, yaw):
        message = PoseWithCovarianceStamped()
        message.header.frame_id = "map"
        set_pose(message.pose.pose.position, message.pose.pose.orientation, [xy.real, xy.imag], yaw)
        outlet = self.ros.node.create_publisher(
            PoseWithCovarianceStamped, f"{self.namespace}/initialpose", 1
        )
        self.ros.wait(outlet.get_subscription_count)
        self.ros.pause(0.3)
        outlet.publish(message)
        self.ros.pause(0.2)


def test_it_stays_right_through_the_mishaps_of_a_day(ros, site):
    robot, saved = Robot(seed=1), site.read_bytes()
    rig = Rig(ros, robot).start(site)
    rig.play(robot.drive(60))
    rig.assert_within(0.12, 3)
    for mishap in (robot.spin_wheels(3), robot.shove(0.5), robot.park(1200)):
        rig.play(chain(robot.park(3), mishap, robot.park(5)))
        rig.assert_within(0.12, 3)
    for step in (3600, -3):
        rig.play(robot.drive(10))
        robot.stamp += step
        rig.play(robot.drive(1))
        rig.assert_within(0.12, 3)
    robot.blocked = {"B1": 0.4, "B2": 1.2, "B3": 0.7}
    for _ in range(6):
        rig.play(robot.drive(20))
        rig.assert_within(0.12, 3)
    ros.wait(lambda: "blocked" in rig.status("beacon B2")["message"])
    assert rig.status("inputs")["clock steps"] == "2"
    assert ros.stop(rig.process) == 0 and site.read_bytes() == saved


def test_late_ranges_at_speed(ros, site):
    robot = Robot(seed=2, range_delay=0.2)
    rig = Rig(ros, robot).start(site)
    rig.play(robot.drive(50, speed=1.5), pace=0.01)
    for _ in range(4):
        rig.play(robot.drive(10, speed=1.5))
        rig.assert_within(0.12, 3)


def test_it_starts_at_rest_after_a_kill_and_after_a_reboot(site):
    robot = Robot(seed=3, tags={"": 0.25 + 0j})

    @contextmanager
    def life():
        """Each has its own harness: DDS takes a killed node for alive, and is slow to its heir."""
        with harness() as ros:
            rig = Rig(ros, robot).start(site)
            yield rig
            ros.pause(0.6)
            ros.stop(rig.process, signal.SIGKILL)

    with life() as rig:
        rig.play(
            chain(robot.drive(40), robot.park(3), robot.turn(4), robot.drive(20), robot.park(3)),
            pace=0.01,
        )
    for reboot in (False, True):
        if reboot:
            robot.reboot()
        with life() as rig:
            rig.play(robot.park(2), pace=0.02)
            rig.assert_within(0.2, 5)

    robot.xy += 2  # while it was switched off
    with life() as rig:
        rig.play(robot.park(3), pace=0.02)
        assert not rig.localized and not rig.sends_transforms()
        rig.suggest(robot.xy + 5, robot.yaw)
        rig.play(robot.park(2), pace=0.02)
        assert not rig.localized
        rig.suggest(robot.xy + 0.4j, robot.yaw + 0.05)
        rig.play(robot.park(2), pace=0.02)
        rig.assert_within(0.2, 5)


def test_nav2_has_something_to_stop_on(ros, site, capfd):
    robot = Robot(seed=4)
    pose = {"initial_pose.x": 10.2, "initial_pose.y": 8, "initial_pose.yaw": 0.7}
    rig = Rig(ros, robot).start(site, set_initial_pose=True, **pose)
    rig.play(robot.park(2), pace=0.02)
    rig.assert_within(0.2, 5)
    assert "ignored" not in capfd.readouterr().err
    rig.play(robot.drive(30))
    rig.play(robot.drive(10), ranges=False)
    assert rig.localized and rig.sends_transforms()

    rig.play(chain(robot.drive(10), robot.park(3)))
    robot.xy += 3.7 if robot.xy.real < 15 else -3.7
    rig.play(robot.park(3))
    assert not rig.localized and not rig.sends_transforms()
    rig.play(robot.drive(15))
    rig.assert_within(0.15, 5)

    ros.wait(lambda: not rig.localized, 3)  # the odometry has died
    assert not rig.sends_transforms()
    assert "second" not in rig.status("transform")["message"]
    rival = ros.node.create_publisher(TFMessage, "/tf", 10)

    def is_reported():
        rival.publish(transform(make, 7.0, "map", "odom", [0.0] * 3, 0.0))
        ros.pause(0.1)
        return "a second node" in rig.status("transform")["message"]

    ros.wait(is_reported)


def test_two_tags_and_the_odometry_from_tf_need_no_hint(ros, site):
    robot = Robot(seed=5, tags={"front": 0.5 + 0j, "rear": -0.5 + 0j})
    static = ros.node.create_publisher(TFMessage, "/tf_static", LATCHED)
    links = [
        ("base_link", "mast", [0.5, 0, 0], math.pi),
        ("mast", "uwb_front", [0, 0, 0], 0),
        ("mast", "uwb_rear", [1, 0, 0], 0),
    ]
    static.publish(
        TFMessage(transforms=[transform(make, 1.0, *link).transforms[0] for link in links])
    )
    rig = Rig(ros, robot, odometry="tf").start(site, odom_topic="", tag_frame="uwb_{tag}")
    rig.play(robot.park(3), pace=0.03)
    rig.assert_within(0.2, 5)


def test_the_lifecycle_and_a_change_of_mode_keep_the_pose(ros, tmp_path):
    robot, path = Robot(seed=6), tmp_path / "new.yaml"
    rig = Rig(ros, robot).start(path, mode="mapping")
    assert ros.call("/range_slam/get_state", GetState).current_state.label == "active"
    rig.play(chain(robot.drive(80), robot.park(1)), pace=0.01)
    before = rig.poses[-1].pose.pose.position

    def change(**values):
        parameters = [
            Parameter(name, value=value).to_parameter_msg() for name, value in values.items()
        ]
        return ros.call("/range_slam/set_parameters", SetParameters, parameters=parameters).results[
            0
        ]

    assert change(mode="localization").successful and len(load_map(path).beacons) == 8
    assert "No such file" in change(map_file_name=str(tmp_path / "absent.yaml")).reason
    count = len(rig.poses)
    rig.play(robot.park(1))
    after = rig.poses[-1].pose.pose.position
    assert len(rig.poses) == count + 10 and rig.localized
    assert math.hypot(after.x - before.x, after.y - before.y) < 0.1
    assert "does not change" in ros.call("/range_slam/save_map").message

    for transition, active in (
        (Transition.TRANSITION_DEACTIVATE, False),
        (Transition.TRANSITION_ACTIVATE, True),
    ):
        assert ros.call(
            "/range_slam/change_state", ChangeState, transition=Transition(id=transition)
        ).success
        rig.poses.clear()
        rig.play(robot.park(1))
        assert rig.localized == rig.sends_transforms() == bool(rig.poses) == active


def test_two_robots_keep_to_their_namespaces(ros, site):
    robots = Robot(seed=7), Robot(seed=8, xy=20 + 12j, tags={"": -0.2 + 0j}, wheel_scale=0.97)
    rigs = [Rig(ros, robot, f"/robot{k}") for k, robot in enumerate(robots)]
    for rig in rigs:
        rig.start(site, range_topics=["*"])
    for rig in rigs:
        rig.play(rig.robot.drive(40), pace=0.005)
        rig.assert_within(0.12, 3)
    for rig in rigs:
        ros.wait(lambda rig=rig: rig.status("inputs").get("ranges") == "800")
