"""What a warehouse does to radios and robots: each answer is right, or says that it is unsure."""

from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from helpers import error, keeping, survey, true_path

from spectral_slam_ros import (
    BeaconMap,
    NotObservable,
    SlamSettings,
    Tracker,
    World,
    simulate,
    solve,
    track,
)
from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.sim.worlds import HALL, TROUBLES
from spectral_slam_ros.slam.data.beacon_map import Beacon
from spectral_slam_ros.slam.data.log import REPEATED_RANGE, UNSPANNED_RANGE
from spectral_slam_ros.slam.data.scoring import beacon_errors, pose_errors
from tools.warehouse import BEACONS, Robot, log_of, site_map

SHORT = replace(HALL, duration=100)


def heading_errors(found, truth):
    errors = found.poses[:, 2] - np.interp(found.times, truth.times, truth.yaw)
    return abs(wrap(errors - np.angle(np.exp(1j * errors).mean())))


def error_in_place(found, truth):
    return np.sqrt(np.mean(abs(points(found.poses) - true_path(truth, found.times)) ** 2))


def displaced(truth, *shifts):
    places = {name: np.array(xy) for name, xy in truth.beacons.items()}
    for name, shift in zip(places, shifts, strict=False):
        places[name] += shift
    return BeaconMap({name: Beacon(*xy) for name, xy in places.items()})


@pytest.mark.parametrize("name", [name for name in TROUBLES if name != "thick walls"])
def test_no_map_is_confidently_wrong(name):
    log, truth = simulate(TROUBLES[name], 0)
    found = solve(log)
    assert not beacon_errors(found, truth).confidently_wrong.any()
    assert len(found.beacons) > 0.8 * len(log.ids)
    assert error(found, truth) < 0.2
    assert not found.map.moved


def test_walls_do_not_bend_the_path():
    for seed in range(2):
        log, truth = simulate(TROUBLES["thick walls"], seed)
        assert error(solve(log), truth) < 0.06


@pytest.mark.parametrize("name", ["ceiling", "late ranges", "skid steering", "wheel spin", "shove"])
def test_no_live_run_is_confidently_wrong(name):
    log, truth = simulate(replace(TROUBLES[name], duration=150), 0)
    found = track(log)
    errors = pose_errors(found, truth)
    assert errors.confidently_wrong.sum() <= 10
    assert np.median(errors.lengths) < 0.05
    assert len(found.times) > 0.4 * len(log.odometry)
    assert heading_errors(found, truth).max() < np.radians(15)


def test_multipath_passes_for_nothing_else():
    maps = [
        (solve(log), truth) for log, truth in (simulate(TROUBLES["multipath"], s) for s in range(6))
    ]
    assert np.mean([beacon_errors(*pair).covered for pair in maps]) > 0.7
    for found, _ in maps:
        assert found.map.noise.total == pytest.approx(np.hypot(0.05, 0.1), rel=0.35)
        assert found.map.calibration.range_scale == pytest.approx(1, abs=0.01)
        assert max(abs(beacon.offset) for beacon in found.map.beacons.values()) < 0.1


@pytest.mark.parametrize(
    ("change", "name", "value", "tolerance"),
    [
        ({"delay": 0.4}, "range_delay", 0.4, 0.03),
        ({"clock_drift": 0.003}, "range_delay", 0.3, 0.03),
        ({"turn_scale": 1.5}, "turn_scale", 1.5, 0.02),
        ({"tag_offset": 0.06 + 0j}, "tag_x", 0.06, 0.02),
    ],
)
def test_calibration_is_found(change, name, value, tolerance):
    log, truth = simulate(replace(SHORT, **change), 1)
    found = solve(log)
    assert getattr(found.map.calibration, name) == pytest.approx(value, abs=tolerance)
    assert error(found, truth) < 0.04


@pytest.mark.parametrize("method", [solve, track])
def test_a_long_delay_is_named_and_can_be_given(method):
    log, truth = simulate(replace(SHORT, delay=5), 0)
    found = method(log, SlamSettings(range_delay=5))
    assert found.map.calibration.range_delay == pytest.approx(5, abs=0.05)
    assert error(found, truth) < 0.1
    assert np.median(abs(found.residuals(log)["B0"][1])) < 0.1
    if method is solve:
        with pytest.raises(NotObservable, match="stamped 5 s after"):
            solve(log)


@pytest.mark.parametrize("duration", [4, 6])
def test_a_short_drive_is_not_blamed_on_the_clocks(duration):
    world = World(duration=duration, beacons=100, range_rate=200, odometry_rate=200)
    with pytest.raises(NotObservable, match="drive"):
        solve(simulate(world, 1000)[0])


@pytest.mark.parametrize("factor", [100, 0.01])
def test_wrong_units_are_named(factor):
    log = simulate(SHORT, 0)[0]
    with pytest.raises(NotObservable, match="units"):
        solve(replace(log, ranges=log.ranges * factor))


@pytest.mark.parametrize("method", [solve, track])
def test_rounded_ranges_are_kept_and_stale_ones_counted(method):
    rounded = simulate(replace(TROUBLES["quantized"], duration=100), 0)[0]
    assert method(rounded).dropped.get(REPEATED_RANGE, 0) < 0.01 * len(rounded.ranges)
    log = simulate(SHORT, 0)[0]
    stale, own = log.ranges.copy(), np.flatnonzero(log.beacons == 0)[100:120]
    stale[own] = stale[own[0]]
    shorter = {"odometry_times": log.odometry_times[:-100], "odometry": log.odometry[:-100]}
    dropped = method(replace(log, ranges=stale, **shorter)).dropped
    assert dropped == {REPEATED_RANGE: 19, UNSPANNED_RANGE: 150}


@pytest.mark.parametrize("method", [solve, track])
@pytest.mark.parametrize("drifts_at_rest", [True, False])
def test_a_parked_robots_heading_holds(method, drifts_at_rest):
    world = replace(HALL, duration=1400, parked=1200, range_rate=6, gyro_bias=0.01)
    log, truth = simulate(world, 0)
    if not drifts_at_rest:  # as when the yaw comes from the wheels
        still = np.append(
            False, (np.diff(truth.yaw) == 0) & ~np.diff(truth.path, axis=0).any(axis=1)
        )
        yaw = np.cumsum(np.diff(np.unwrap(log.odometry[:, 2]), prepend=0) * ~still)
        steps = np.diff(points(log.odometry)) * np.exp(1j * (yaw - log.odometry[:, 2])[:-1])
        xy = np.append(0, np.cumsum(steps))
        log = replace(log, odometry=np.column_stack([xy.real, xy.imag, yaw]))
    found = method(log)
    parked = (found.times > 200) & (found.times < 1200)
    assert heading_errors(found, truth)[parked].max() < np.radians(3)


def test_the_tags_height_is_estimated_under_a_survey():
    log, truth = simulate(replace(SHORT, min_height=2, max_height=2), 0)
    known = BeaconMap({name: Beacon(*xy, z=3.2) for name, xy in truth.beacons.items()})
    found = solve(log, known=known)
    assert found.map.calibration.tag_z == pytest.approx(1.2, abs=0.15)
    assert error_in_place(found, truth) < 0.03


def test_a_survey_of_ceiling_beacons_needs_no_heights():
    log, truth = simulate(TROUBLES["ceiling"], 0)
    assert error_in_place(solve(log, known=survey(truth)), truth) < 0.05


@pytest.mark.parametrize("method", [solve, track])
def test_one_stray_surveyed_beacon_is_named_and_two_are_refused(method):
    log, truth = simulate(replace(HALL, beacons=4, duration=150), 1)
    found = method(log, known=displaced(truth, (3, 0)))
    assert set(found.map.moved) == {"B0"}
    np.testing.assert_allclose(found.beacons["B0"], truth.beacons["B0"], atol=0.1)
    np.testing.assert_allclose(found.poses[-1, :2], truth.path[-1], atol=0.1)
    with pytest.raises(NotObservable, match="not where the map or survey has them"):
        method(log, known=displaced(truth, (2, 0), (0, -2)))


def test_a_rough_survey_is_accepted():
    log, truth = simulate(SHORT, 0)
    shifts = np.random.default_rng(0).normal(0, 0.2, (6, 2))
    assert error_in_place(solve(log, known=displaced(truth, *shifts)), truth) < 0.4


def test_no_confidence_in_a_survey_until_a_turn_bears_it_out():
    log, truth = simulate(World(route="straight", duration=30), 0)
    assert track(log, known=survey(truth)).covariances[:, 0, 0].min() > 10
    log, truth = simulate(SHORT, 0)
    assert track(log, known=survey(truth)).covariances[-1, 0, 0] < 0.01


def test_three_surveyed_beacons_in_reach_bear_a_survey_out():
    log, truth = simulate(SHORT, 0)
    found = track(keeping(log, log.beacons % 2 == 0), known=survey(truth))
    assert found.covariances[-1, 0, 0] < 0.01


def test_a_surveyed_beacon_that_is_not_heard_stays_put():
    log, truth = simulate(SHORT, 0)
    log = keeping(
        log, (log.beacons != 1) | (log.range_times == log.range_times[log.beacons == 1][-1])
    )
    log = replace(log, odometry_times=log.odometry_times[:-50], odometry=log.odometry[:-50])
    np.testing.assert_array_equal(
        solve(log, known=survey(truth, 2)).beacons["B1"], truth.beacons["B1"]
    )


def test_a_mirror_that_only_the_prior_decides_is_open(solved):
    assert solved.map.mirror_known
    assert not solve(simulate(World(route="circle"), 0)[0]).map.mirror_known


def test_the_map_says_how_uncertain_the_wheels_metre_is():
    log, truth = simulate(replace(SHORT, wheel_scale=1.03), 0)
    found = solve(log)
    assert found.map.metre_deviation == pytest.approx(0.02)
    assert beacon_errors(found, truth).covered > 0.8
    assert solve(log, known=survey(truth, 2)).map.metre_deviation == 0
    assert solve(simulate(SHORT, 0)[0]).map.metre_deviation < 0.002


def test_given_noise_levels_are_used():
    settings = SlamSettings(range_noise=0.2, step_noise=0.01, turn_noise=0.02)
    noise = solve(simulate(SHORT, 0)[0], settings).map.noise
    assert (noise.range, noise.step_per_metre, noise.turn_per_second) == (0.2, 0.01, 0.02)


@pytest.mark.parametrize(
    "excesses",
    [
        {"B3": 1.3, "B4": 1.5, "B5": 0.6},
        {"B0": 1.5, "B1": 1.9, "B2": 1.1},  # these pass for a shift, with the far side blocked
        {"B1": 1.5, "B5": 0.6, "B6": 1.1},
    ],
)
def test_a_robot_finds_itself_among_blocked_beacons(excesses):
    site = site_map()
    for seed, start in enumerate([10 + 8j, 20 + 6j, 14 + 14j]):
        steps = [*Robot(seed, start, blocked=excesses).drive(40)]
        found = track(log_of(steps), known=site, localize=True)
        truth = np.array([step.xy for step in steps[-len(found.times) :]])
        assert len(found.times) > 0.85 * len(steps) and not found.map.moved
        assert abs(found.poses[:, 0] + 1j * found.poses[:, 1] - truth).max() < 0.4


def feed(tracker, steps, late=0):
    """The ranges arrive so many steps late, with their true stamps."""
    queue = deque([[]] * late)
    for step in steps:
        queue.append(step.ranges)
        for reading in queue.popleft():
            tracker.add_range(*reading)
        tracker.add_odometry(step.stamp, *step.odometry)
        if job := tracker.job():
            tracker.adopt(job())


@pytest.mark.parametrize(("seed", "late"), [(9, 10), (10, 10), (0, 30)])
def test_spinning_wheels_keep_the_heading_when_the_ranges_come_late(seed, late):
    robot, tracker = Robot(seed), Tracker(known=site_map(), localize=True)
    feed(tracker, [*robot.drive(60), *robot.park(3), *robot.spin_wheels(3), *robot.park(8)], late)
    assert tracker.localized and abs(tracker.belief.xy - robot.xy) < 0.12
    assert abs(wrap(tracker.belief.yaw - robot.yaw)) < np.radians(3)


@pytest.mark.parametrize("speed", [0.2, 0.5])
def test_wheels_that_spin_from_the_start_give_no_heading(speed):
    robot, tracker = Robot(), Tracker(known=site_map(), localize=True)
    feed(tracker, robot.spin_wheels(6, speed))
    assert not tracker.localized
    feed(tracker, robot.drive(15))
    assert tracker.localized and abs(tracker.belief.xy - robot.xy) < 0.15


@pytest.mark.parametrize("seed", [9, 10])
def test_beacons_that_are_blocked_on_one_side_are_no_shove(seed):
    robot, tracker = Robot(seed), Tracker(known=site_map(), localize=True)
    feed(tracker, robot.drive(20))
    robot.blocked = {"B1": 0.5, "B2": 1.0, "B3": 0.7}
    for step in robot.drive(10):
        feed(tracker, [step])
        assert abs(tracker.belief.xy - step.xy) < 0.15


def test_a_robot_carried_to_its_mirror_image_across_two_beacons_is_lost():
    robot, tracker = Robot(), Tracker(known=site_map(), localize=True)
    feed(tracker, [*robot.drive(30), *robot.park(3)])
    assert tracker.localized
    origin, axis = BEACONS["B1"], BEACONS["B5"] - BEACONS["B1"]
    robot.xy = origin + axis * np.conj((robot.xy - origin) / axis)
    feed(tracker, robot.park(10))
    assert abs(tracker.belief.xy - robot.xy) < 0.3 or not tracker.localized
    feed(tracker, robot.drive(10))
    assert tracker.localized and abs(tracker.belief.xy - robot.xy) < 0.15
