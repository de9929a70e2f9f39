"""On a two-core robot, no node may start a pool of BLAS threads."""

import os
import subprocess
import sys

import pytest

from tools.reference import NODES

pytest.importorskip("rclpy")

COUNT = """
import os, scipy.linalg
scipy.linalg.qr([[1.0] * 300] * 300)
print(len(os.listdir("/proc/self/task")))
"""


def threads_after(statement):
    plain = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    command = [sys.executable, "-c", statement + COUNT]
    return int(subprocess.run(command, env=plain, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("node", NODES)
def test_a_node_starts_no_threads_but_rclpys(node):
    own = threads_after("import os; os.environ['OPENBLAS_NUM_THREADS'] = '1'; import rclpy")
    assert threads_after(f"import spectral_slam_ros.nodes.{node}") == own


def test_a_background_process_starts_none():
    assert threads_after("import spectral_slam_ros.nodes.worker") == 1
