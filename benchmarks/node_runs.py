"""Features through their nodes, on the files of `inputs`. Each gives seconds and peak MB."""

import subprocess
import sys
from array import array
from pathlib import Path
from time import perf_counter
from typing import Any

from geometry_msgs.msg import Twist
from sensor_msgs.msg import Image, Imu
from std_msgs.msg import Float64, UInt8MultiArray

from benchmarks.common import cpu_seconds, peak_megabytes
from spectral_slam_ros import RobotSettings, read_experience
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.formats.messages import set_stamp
from spectral_slam_ros.nodes.common import DEEP, LATCHED
from spectral_slam_ros.nodes.drawing import image_message
from spectral_slam_ros.psr.robot import Robot
from tools.harness import Harness, harness

Cost = tuple[float, float]


def start_up(folder: Path) -> Cost:
    """Until range_slam listens."""
    with harness() as ros:
        started, node = perf_counter(), ros.start("range_slam")
        ros.wait(lambda: ros.node.count_subscribers("odom"))
        seconds = perf_counter() - started
        ros.pause(1)
        return seconds, peak_megabytes(node.pid)


def track(folder: Path, bag: str, map_file: str = "") -> Cost:
    """Processor time, with the solver's, for a replay at 50 times real time."""
    mode, name = ("localization", map_file) if map_file else ("mapping", f"{bag}.yaml")
    with harness() as ros:
        node = ros.start("range_slam", use_sim_time=True, mode=mode, map_file_name=folder / name)
        player = ros.start("log_player", log=folder / bag, rate=50)
        player.wait()
        return cpu_seconds(node.pid), peak_megabytes(node.pid)


def listen(folder: Path) -> Cost:
    """rclpy's floor: the same replay to a node that only takes the messages and the clock."""
    with harness() as ros:
        node = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.listener"], cwd=Path(__file__).parents[1]
        )
        ros.start("log_player", log=folder / "bag", rate=50).wait()
        cost = cpu_seconds(node.pid), peak_megabytes(node.pid)
        node.kill()
        return cost


def learn(folder: Path, file: str, kind: str) -> Cost:
    """From the call of ~/learn to the model's arrival."""
    experience, velocities = read_experience(folder / file), Robot.of(RobotSettings()).velocities
    settings = {"model": kind, "first_lesson": 0, "model_file": folder / f"live_{kind}.npz"}
    if not experience.has_images:
        settings |= {"sensor_type": "sensor_msgs/msg/Imu", "continuous_actions": True}
        settings["sensor_fields"] = ["angular_velocity.x", "angular_velocity.y"]
    with harness() as ros:
        node = ros.start("psr_learner", **settings)
        models = ros.record("psr_model", UInt8MultiArray, LATCHED)
        kinds = {
            "cmd_vel": Twist,
            "reward": Float64,
            "image": Image if experience.has_images else Imu,
        }
        commands, rewards, sensor = _connected(ros, kinds)
        for step, seen in enumerate(experience.observations):
            command, action, stamp = Twist(), experience.actions[step], (step + 1) / 2
            speeds = velocities[action] if experience.action_count else (0, action[0])
            command.linear.x, command.angular.z = map(float, speeds)
            commands.publish(command)
            rewards.publish(Float64(data=experience.rewards.item(step)))
            sensor.publish(
                image_message(seen, stamp) if experience.has_images else _imu(seen, stamp)
            )
            ros.pause(0.001)
        ros.pause(1)
        ros.call("/psr_learner/learn")
        started = perf_counter()
        ros.wait(lambda: models, 120)
        return perf_counter() - started, peak_megabytes(node.pid)


def plan(folder: Path) -> Cost:
    """From publishing a model to the first command."""
    return _drive(folder)[0]


def act(folder: Path) -> Cost:
    """A thousand times from a frame to its command."""
    return _drive(folder)[1]


def _drive(folder: Path) -> tuple[Cost, Cost]:
    frames = read_experience(folder / "camera.npz").observations
    with harness() as ros:
        node, commands = ros.start("planner", enabled=True), ros.record("cmd_vel", Twist)
        models = ros.node.create_publisher(UInt8MultiArray, "psr_model", LATCHED)
        (camera,) = _connected(ros, {"image": Image})
        started = perf_counter()
        models.publish(UInt8MultiArray(data=array("B", (folder / "policy.npz").read_bytes())))
        while not commands:
            camera.publish(image_message(frames[0], 0.5))
            ros.pause(0.01)
        planned = perf_counter()
        for step, frame in enumerate(frames[:1000], 2):
            commands.clear()
            camera.publish(image_message(frame, step / 2))
            ros.wait(lambda: commands)
        peak = peak_megabytes(node.pid)
        return (planned - started, peak), (perf_counter() - planned, peak)


def _connected(ros: Harness, kinds: dict[str, Any]) -> list[Any]:
    outlets = [ros.node.create_publisher(kind, topic, DEEP) for topic, kind in kinds.items()]
    ros.wait(lambda: all(outlet.get_subscription_count() for outlet in outlets))
    ros.pause(1)
    return outlets


def _imu(seen: Array, stamp: float) -> Imu:
    message = Imu()
    message.angular_velocity.x, message.angular_velocity.y = seen.tolist()
    set_stamp(message.header.stamp, stamp)
    return message
