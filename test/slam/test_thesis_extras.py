"""Online factorization, system identification and the filter in the seven-dimensional state."""

import numpy as np
import pytest
from helpers import error

from spectral_slam_ros import OnlineFactorization, SlamSettings, factor_ranges, track
from spectral_slam_ros.sim.beacons import thesis_world
from spectral_slam_ros.slam.lifted.identification import (
    action,
    following,
    learn_motion,
    lift,
    nominal_motion,
)


def test_online_factorization_converges_on_the_batch_one():
    ranges, beacons, _ = thesis_world(2000, 0.01, 0, beacons=15)
    surveyed, online = np.where(np.arange(15) < 4, beacons, np.nan), OnlineFactorization(15)
    for column in ranges.T:
        online.add(column)
    batch = factor_ranges(ranges, surveyed=surveyed).beacons
    assert abs(online.factors(surveyed).beacons - batch).max() < 0.2 * abs(batch - beacons).max()


def drive(seed):
    rng = np.random.default_rng(seed)
    xy, yaw = [complex(*rng.normal(size=2))], np.cumsum(rng.normal(0, 1, 3001))
    for facing in np.exp(1j * yaw[:-1]):
        xy.append(0.9 * xy[-1] + facing * complex(*rng.normal(0, 0.5, 2)))
    return lift(np.array(xy), yaw), action(np.diff(xy) * np.exp(-1j * yaw[:-1]), np.diff(yaw))


def test_nominal_and_learned_motion_equal_the_kinematics():
    learned, (states, actions) = learn_motion(*drive(0)), drive(1)
    for motion in (nominal_motion(), learned):
        np.testing.assert_allclose(following(motion, states[:-1], actions), states[1:], atol=1e-5)


@pytest.mark.parametrize("name", ["nominal", "learned"])
def test_the_lifted_filters_track(world, name):
    assert error(track(world[0], SlamSettings(filter=name)), world[1]) < 0.15
