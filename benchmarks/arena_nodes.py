"""The learner and planner nodes"""

import time
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from geometry_msgs.msg import Twist
from sensor_msgs.msg import Image
from std_srvs.srv import SetBool

from benchmarks.common import header, row
from spectral_slam_ros.nodes.drawing import image_message
from spectral_slam_ros.sim.arena import Arena
from tools.demo_arena import drive, explore_and_learn, status
from tools.harness import harness


def run(options: Namespace) -> None:
    header(
        "Steps explored",
        "Success in 300 trials",
        "Steps",
        "640 x 480 frame to command, median ms",
        "99th percentile",
    )
    with TemporaryDirectory() as scratch:
        model_file = Path(scratch, "model.npz")
        with harness() as ros:
            explore_and_learn(ros, 70_000, model_file, options.first_seed)
            steps = drive(ros, 300)
        reached = steps[np.isfinite(steps)]
        row("70,000", f"{len(reached) / len(steps):.1%}", reached.mean(), *delays(model_file))


def delays(model_file: Path) -> list[float]:
    """From publishing a frame to receiving its command, in another process."""
    with harness() as ros:
        camera = ros.node.create_publisher(Image, "image", 1)
        commands = ros.record("cmd_vel", Twist)
        ros.start("psr_learner", "-r", "image:=unused", model_file=model_file)
        ros.start("planner")
        ros.wait(lambda: "value" in status(ros, "planner: model"))
        ros.call("/planner/enable", SetBool, data=True)
        times = []
        for step, frame in enumerate(Arena(robots=300).images(), 1):
            message = image_message(frame.repeat(30, axis=0).repeat(40, axis=1), step / 2)
            ros.pause(0.03)
            commands.clear()
            started = time.perf_counter()
            camera.publish(message)
            ros.wait(lambda: commands)
            times.append(time.perf_counter() - started)
    return (1000 * np.quantile(times, [0.5, 0.99])).tolist()
