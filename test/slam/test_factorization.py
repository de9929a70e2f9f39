"""The thesis's synthetic study (10.4.1), and each metric upgrade against the true geometry."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectral_slam_ros import NotObservable, factor_ranges
from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.sim.beacons import thesis_world
from spectral_slam_ros.slam.init import upgrade

seeds = st.integers(0, 9999)


def distances(xy):
    return abs(xy[:, None] - xy)


def four_of(beacons):
    return np.where(np.arange(len(beacons)) < 4, beacons, np.nan)


@given(seeds, st.integers(9, 20))
def test_the_closed_form_is_exact(seed, count):
    ranges, beacons, _ = thesis_world(200, 0, seed, count)
    found = points(upgrade.from_beacon_side(ranges**2 / 2).T)
    np.testing.assert_allclose(distances(found), distances(beacons), atol=1e-6)


@given(seeds, st.integers(3, 8))
def test_the_robot_side_form_is_exact_even_with_heights(seed, count):
    ranges, beacons, _ = thesis_world(200, 0, seed, count)
    found = points(upgrade.from_robot_side((ranges**2 + np.arange(count)[:, None]) / 2).T)
    np.testing.assert_allclose(distances(found), distances(beacons), atol=1e-6)


@given(seeds)
def test_a_survey_gives_the_frame_the_scale_and_the_headings(seed):
    ranges, beacons, path = thesis_world(200, 0, seed)
    steps = np.diff(path)
    found = factor_ranges(1.05 * ranges, abs(steps), four_of(beacons))
    np.testing.assert_allclose(found.beacons, beacons, atol=1e-6)
    np.testing.assert_allclose(found.path, path, atol=1e-4)
    np.testing.assert_allclose(found.directions, steps / abs(steps), atol=1e-4)
    assert found.range_scale == pytest.approx(1.05)


def test_map_error_falls_with_more_data():
    def map_error(steps, seed):
        ranges, beacons, _ = thesis_world(steps, 0.01, seed)
        return np.linalg.norm(factor_ranges(ranges, surveyed=four_of(beacons)).beacons - beacons)

    errors = [
        np.median([map_error(steps, seed) for seed in range(20)]) for steps in (50, 500, 5000)
    ]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]


def test_a_path_on_one_circle_is_singular():
    path, beacons = 10 * np.exp(1j * np.linspace(0, 6, 100)), np.array([0, 20, 5 + 30j, -9j])
    with pytest.raises(NotObservable, match="circle"):
        factor_ranges(abs(path - beacons[:, None]))
