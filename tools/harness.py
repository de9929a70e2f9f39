"""Real nodes in their own processes, and a node that watches them."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.formats.messages import stamp_seconds
from spectral_slam_ros.nodes.common import DEEP


class Harness:
    """Starts nodes, records topics and calls services, in a ROS domain of its own."""

    def __init__(self) -> None:
        worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
        os.environ["ROS_DOMAIN_ID"] = str(1 + os.getpid() % 25 * 4 + worker % 4)
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context)
        self.node = rclpy.create_node("harness", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._processes: list[subprocess.Popen[bytes]] = []
        self._clients: dict[str, Any] = {}
        self.heard: defaultdict[str, list[Any]] = defaultdict(list)
        self.record("/diagnostics", DiagnosticArray)

    def start(self, node: str, *arguments: str, **parameters: Any) -> subprocess.Popen[bytes]:
        command = [
            sys.executable,
            "-m",
            f"spectral_slam_ros.nodes.{node}",
            "--ros-args",
            *arguments,
        ]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, default=str)}"]
        self._processes.append(subprocess.Popen(command))
        return self._processes[-1]

    def stop(self, process: subprocess.Popen[bytes], number: int = signal.SIGINT) -> int:
        process.send_signal(number)
        return process.wait(20)

    def record(self, topic: str, kind: Any, quality: QoSProfile | int = DEEP) -> list[Any]:
        self.node.create_subscription(kind, topic, self.heard[topic].append, quality)
        return self.heard[topic]

    def wait(self, condition: Callable[[], object], timeout: float = 30.0) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"still waiting after {timeout} s; diagnostics: {self.statuses()}"
                )
            self._executor.spin_once(timeout_sec=0.001)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() >= end, seconds + 30)

    def call(self, service: str, kind: Any = Trigger, **fields: Any) -> Any:
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service)
            self.wait(self._clients[service].service_is_ready)
            self.pause(0.2)  # the server has to find the client too
        client = self._clients[service]
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done)
        return future.result()

    def statuses(self) -> dict[str, dict[str, str]]:
        """The latest diagnostics by name: the values, and the text under `message`."""
        return {
            status.name: {
                "message": status.message,
                **{pair.key: pair.value for pair in status.values},
            }
            for message in self.heard["/diagnostics"][-8:]
            for status in message.status
        }

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
        self._executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)


@contextmanager
def harness() -> Iterator[Harness]:
    opened = Harness()
    try:
        yield opened
    finally:
        opened.close()


def trajectory(messages: list[Any]) -> tuple[Array, Array]:
    """Times and planar poses of PoseWithCovarianceStamped messages."""
    poses = [message.pose.pose for message in messages]
    rows = [
        (p.position.x, p.position.y, 2 * np.arctan2(p.orientation.z, p.orientation.w))
        for p in poses
    ]
    return np.array([stamp_seconds(message.header.stamp) for message in messages]), np.array(rows)
