"""Raw recordings, with default settings."""

import numpy as np
import pytest
from helpers import error, needs_plaza, survey

from spectral_slam_ros import NotObservable, SourceSettings, read_log, read_truth, solve, track


def check(source, solve_bound, track_bound):
    log, truth = read_log(source), read_truth(source)
    solved, tracked = solve(log), track(log)
    np.testing.assert_array_equal(solved.times, log.odometry_times)
    assert error(solved, truth) <= solve_bound
    assert error(tracked, truth) <= track_bound
    assert len(tracked.times) >= 0.85 * len(log.odometry)


@needs_plaza
@pytest.mark.parametrize(("name", "bounds"), [("plaza1", (0.22, 0.30)), ("plaza2", (0.24, 0.34))])
def test_plaza(name, bounds):
    check(name, *bounds)


@needs_plaza
@pytest.mark.parametrize(("name", "thesis"), [("plaza1", 0.79), ("plaza2", 0.35)])
def test_the_spectral_answer_beats_the_thesis(name, thesis):
    truth = read_truth(name)
    assert error(solve(read_log(name), known=survey(truth), refine=False), truth) <= thesis


def test_labyrinth(data):
    check(data / "labyrinth", 0.055, 0.08)


@pytest.mark.parametrize("tag", ["", "n_5", "n_6"])
def test_the_tiers_line_is_not_observable(data, tag):
    settings = (
        SourceSettings(range_topics=["/uwb/tof/{tag}/{id}/distance"], tag=tag) if tag else None
    )
    with pytest.raises(NotObservable, match="straight"):
        solve(read_log(data / "bags/tiers_line", settings))


@pytest.mark.parametrize(
    ("name", "surveyed", "target"),
    [
        ("woods_1m", False, 0.22),
        ("mrclam6_r1", False, 0.6),
        ("mrclam6_r4", False, 0.55),
        ("mrclam6_r4", True, 0.35),
    ],
)
def test_the_wheeled_field_logs(data, name, surveyed, target):
    log, truth = read_log(data / "field" / name), read_truth(data / "field" / name)
    assert error(solve(log, known=survey(truth) if surveyed else None), truth) <= target
