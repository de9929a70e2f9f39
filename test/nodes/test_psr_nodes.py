"""The real nodes, each in a process of its own."""

import signal
from array import array
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import Image, Imu, LaserScan
from std_msgs.msg import Bool, Float64, UInt8MultiArray
from std_srvs.srv import SetBool
from visualization_msgs.msg import MarkerArray

from spectral_slam_ros import Experience, LearnSettings, learn, load_model
from spectral_slam_ros.formats.archive import model_bytes, model_from_bytes
from spectral_slam_ros.formats.messages import set_stamp
from spectral_slam_ros.nodes.common import LATCHED
from spectral_slam_ros.nodes.drawing import image_message
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import RobotSettings
from spectral_slam_ros.sim.arena import Arena, random_episodes
from spectral_slam_ros.sim.systems import driven_pendulum
from tools.demo_arena import drive, explore_and_learn, status


@pytest.fixture(scope="module")
def model_file():
    robot = Robot.of(RobotSettings(1.0, np.multiply(RobotSettings.velocities, 0.5).tolist()))
    return model_bytes(learn(random_episodes(episodes=1500), robot=robot))


class Base:
    """A camera, sensors and a listener to commands."""

    def __init__(self, ros, kind=Twist):
        self.ros, self.commands, self.time = ros, ros.record("cmd_vel", kind), 100.0
        kinds = {"image": Image, "reward": Float64, "blocked": Bool, "scan": LaserScan}
        self.outlets = {
            topic: ros.node.create_publisher(kind, topic, 10) for topic, kind in kinds.items()
        }
        self.models = ros.node.create_publisher(UInt8MultiArray, "psr_model", LATCHED)
        arena = Arena()
        arena.xy[:], arena.yaw[:] = 8 + 20j, np.pi / 2  # a clear run to the goal
        self.frame = arena.images()[0]
        ros.wait(ros.statuses)
        ros.wait(lambda: all(outlet.get_subscription_count() for outlet in self.outlets.values()))
        ros.pause(0.5)

    def frames(self, count, period=0.5, **messages):
        """The speeds that so many frames bring."""
        self.commands.clear()
        for _ in range(count):
            for topic, message in messages.items():
                self.outlets[topic].publish(message)
            self.ros.pause(0.01)
            self.time += period
            self.outlets["image"].publish(image_message(self.frame, self.time))
            self.ros.pause(0.04)
        self.ros.pause(0.1)
        return self.speeds()

    def speeds(self):
        twists = [getattr(command, "twist", command) for command in self.commands]
        return [(twist.linear.x, twist.angular.z) for twist in twists]

    def offer(self, data):
        self.models.publish(UInt8MultiArray(data=array("B", data)))


def test_explore_learn_plan_and_drive(ros, tmp_path):
    space = ros.record("/psr_learner/state_space", MarkerArray, LATCHED)
    explore_and_learn(ros, 6000, tmp_path / "model.npz")
    predicted = ros.record("/psr_learner/predicted_image", Image)
    assert np.isfinite(drive(ros, 12)).mean() >= 0.5
    model = load_model(tmp_path / "model.npz")
    assert model.robot.step_period == 0.5
    assert len(space[-1].markers[-1].points) == len(model.pictures)
    assert predicted[-1].width == 16


def test_it_moves_only_when_allowed_and_within_limits(ros):
    planner = ros.start("planner", max_speed=0.1, max_turn_rate=0.3)
    base = Base(ros, TwistStamped)
    assert not base.frames(3)
    ros.call("/planner/enable", SetBool, data=True)
    assert not base.frames(3)
    ros.call("/planner/explore", SetBool, data=True)
    assert abs(np.array(base.frames(30))).max(axis=0).tolist() == [0.1, 0.3]
    ros.wait(lambda: base.frames(1) and "steps so far" in status(ros, "planner: driver")["message"])

    wall = LaserScan(
        angle_min=-0.1, angle_increment=0.1, range_min=0.05, ranges=[float("nan"), 0.2, 5.0]
    )
    for veto in ({"blocked": Bool(data=True)}, {"blocked": Bool(data=False), "scan": wall}):
        speeds = base.frames(15, **veto)
        assert len(speeds) >= 15 and max(ahead for ahead, _ in speeds) == 0

    base.commands.clear()
    ros.pause(2.5)
    assert base.speeds() == [(0, 0)]
    assert not base.frames(3)
    assert base.frames(3, scan=LaserScan())
    base.commands.clear()
    assert ros.stop(planner, signal.SIGTERM) == 0
    ros.wait(lambda: base.commands)
    assert base.speeds() == [(0, 0)]


def test_it_obeys_the_model_keeps_the_last_good_one_and_stops_at_the_goal(ros, model_file):
    ros.start("planner", enabled=True, sensor_timeout=60)
    base = Base(ros)
    base.offer(model_file)
    ros.wait(lambda: "value" in status(ros, "planner: model"))
    base.offer(model_file[:-100])
    ros.wait(lambda: "the last good one stays" in status(ros, "planner: model")["message"])

    assert [ahead for ahead, _ in base.frames(1, period=1.0)] == [0.1]
    assert len(base.frames(16, period=0.25)) == 4
    assert (0, 0) not in base.frames(2, period=1.0, reward=Float64(data=5.0))
    base.outlets["image"].publish(Image(encoding="rgb8", height=9, width=9))
    assert base.frames(5, period=1.0, reward=Float64(data=1000.0)) == [(0, 0)]
    ros.wait(lambda: "at the goal" in status(ros, "planner: driver")["message"])
    assert status(ros, "planner: driver")["dropped: an image's data does not match its size"] == "1"

    ros.call("/planner/enable", SetBool, data=True)
    assert base.frames(2, period=1.0)
    base.commands.clear()
    ros.call("/planner/enable", SetBool, data=False)
    ros.pause(0.2)
    assert base.speeds() == [(0, 0)] and not base.frames(3, period=1.0)


def test_a_new_goal_is_planned_for_without_learning(ros, model_file):
    ros.start("planner", sensor_timeout=60)
    base = Base(ros)
    assert not ros.call("/planner/capture_goal").success
    base.offer(model_file)
    ros.wait(lambda: "value" in status(ros, "planner: model"))
    old, red = status(ros, "planner: model")["value"], np.tile(np.uint8([255, 0, 0]), (16, 16, 1))
    start, base.frame = base.frame, red
    base.frames(1)
    assert ros.call("/planner/capture_goal").success
    ros.wait(lambda: status(ros, "planner: model").get("value", old) != old)
    ros.call("/planner/enable", SetBool, data=True)
    base.frame = start
    speeds = base.frames(2, period=1.0, reward=Float64(data=1000.0))  # the old goal's
    assert len(speeds) == 2 and speeds[0][1] < 0  # it turns right, to the east
    base.frame = red
    assert base.frames(2, period=1.0) == [(0, 0)]
    ros.wait(lambda: "at the goal" in status(ros, "planner: driver")["message"])


def test_it_drives_by_a_vector_sensor(ros):
    """A rate that each action steps up or down, and that is best kept at zero."""
    actions = np.random.default_rng(0).integers(2, size=2000)
    rates = np.cumsum(actions.reshape(-1, 20) - 0.5, axis=1).ravel()
    steps = Experience.of(rates, actions, -abs(rates), np.arange(2000) % 20 == 0)
    fields = {"sensor_type": "sensor_msgs/msg/Imu", "sensor_fields": ["angular_velocity.z"]}
    ros.start(
        "planner", enabled=True, sensor_timeout=60, velocities=[0.0, -0.5, 0.0, 0.5], **fields
    )
    imu, commands = ros.node.create_publisher(Imu, "image", 1), ros.record("cmd_vel", Twist)
    models = ros.node.create_publisher(UInt8MultiArray, "psr_model", LATCHED)
    file = model_bytes(learn(steps, LearnSettings("kalman")))
    models.publish(UInt8MultiArray(data=array("B", file)))
    ros.wait(lambda: "value" in status(ros, "planner: model"))
    reading = Imu()
    reading.angular_velocity.z = 2.0
    for step in range(1, 9):
        set_stamp(reading.header.stamp, step / 2)
        imu.publish(reading)
        ros.wait(lambda step=step: len(commands) == step)
        reading.angular_velocity.z += commands[-1].angular.z
    assert abs(reading.angular_velocity.z) <= 0.5


def test_a_captured_goal_and_learning_unasked(ros, tmp_path, model_file):
    (tmp_path / "model.npz").write_bytes(model_file)
    models = ros.record("psr_model", UInt8MultiArray, LATCHED)
    ros.start(
        "psr_learner", "-r", "reward:=unused", model_file=tmp_path / "model.npz", first_lesson=300
    )
    ros.wait(lambda: models)
    assert not ros.call("/psr_learner/capture_goal").success
    assert not ros.call("/psr_learner/learn").success
    ros.start("arena", lockstep=True)
    ros.wait(lambda: ros.call("/psr_learner/capture_goal").success)
    ros.start("planner", "-r", "psr_model:=unused", enabled=True, explore=True)
    ros.wait(lambda: "saved" in status(ros, "psr_learner: model")["message"], 60)
    assert load_model(tmp_path / "model-2.npz").robot.goal.shape == (16, 16, 3)
    assert (tmp_path / "model.npz").read_bytes() == model_file


def test_an_imu_is_learned_online_and_live(ros, tmp_path):
    imu, commands = (
        ros.node.create_publisher(kind, topic, 1000)
        for kind, topic in ((Imu, "imu"), (Twist, "cmd_vel"))
    )
    models, swing = ros.record("psr_model", UInt8MultiArray, LATCHED), driven_pendulum(1500, 0)
    ros.start(
        "psr_learner",
        model="online",
        image_topic="imu",
        sensor_type="sensor_msgs/msg/Imu",
        step_period=0.1,
        first_lesson=500,
        sensor_fields=["linear_acceleration.x", "linear_acceleration.y"],
        continuous_actions=True,
    )
    ros.wait(lambda: imu.get_subscription_count() and commands.get_subscription_count())
    ros.pause(0.5)
    for step, ((x, y), (torque,)) in enumerate(
        zip(swing.observations.tolist(), swing.actions.tolist(), strict=True), 1
    ):
        command, reading = Twist(), Imu()
        command.angular.z = torque
        reading.linear_acceleration.x = x
        reading.linear_acceleration.y = y
        set_stamp(reading.header.stamp, step / 10)
        commands.publish(command)
        imu.publish(reading)
        ros.pause(0.003)
    ros.wait(lambda: len(models) >= 2)
    fresh = driven_pendulum(300, 1)
    fresh = replace(fresh, actions=np.pad(fresh.actions, ((0, 0), (1, 0))))
    assert -model_from_bytes(bytes(models[-1].data)).score(fresh) < 0.01
