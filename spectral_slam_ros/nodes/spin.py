"""A node's life as a process: start-up, signals and shutdown."""

import signal
import sys
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.nodes.common import BaseNode


def run(node_type: Callable[[], BaseNode]) -> int:
    """Spin a node until it finishes or is signalled. Returns the exit code."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):  # noted, not raised, so no callback is cut short
        signal.signal(number, lambda number, _: signals.append(number))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = node_type()
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not signals and not node.finished:
            executor.spin_once(timeout_sec=0.1)
    finally:
        node.close()
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()
    return 0
