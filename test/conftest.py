import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from spectral_slam_ros import World, simulate, solve

# For `helpers` and `tools`. Humble's pytest has no `pythonpath` setting.
sys.path[:0] = [str(Path(__file__).parent), str(Path(__file__).parents[1])]

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

# Without this, rclpy sends a number of the wrong type as garbage.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SPECTRAL_SLAM_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.exists():
        pytest.skip("the public data is absent; set SPECTRAL_SLAM_DATA")
    return folder


@pytest.fixture(scope="session")
def world():
    """A plain world's log and truth."""
    return simulate(World(duration=150), 3)


@pytest.fixture(scope="session")
def solved(world):
    return solve(world[0])
