from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    beacon_errors,
    error,
    ids_of,
    keeping,
    moving,
    resetting,
    survey,
    to_truth,
    true_path,
)

from spectral_slam_ros import (
    InputError,
    NotObservable,
    RangeLog,
    SlamSettings,
    World,
    simulate,
    solve,
)
from spectral_slam_ros.geometry.planar import points, rows
from spectral_slam_ros.geometry.transform import align
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.sim.beacons import thesis_world
from spectral_slam_ros.sim.worlds import FAMILIES
from spectral_slam_ros.slam.data import scoring


def without_odometry(log):
    return RangeLog.of(log.range_times, ids_of(log), log.ranges)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_is_solved(name):
    world = FAMILIES[name]
    settings = SlamSettings(scale_from="wheels" if world.wheel_scale == 1 else "ranges")
    bound = (0.3 if world.odometry_rate < 1 else 0.2) * world.range_noise / 0.15
    for seed in range(3):
        log, truth = simulate(world, seed)
        assert error(solve(log, settings), truth) < bound


@pytest.mark.parametrize("refine", [False, True])
def test_exact_without_noise(refine):
    log, truth = simulate(World(range_noise=0, step_noise=0, turn_noise=0), 0)
    assert error(solve(log, refine=refine), truth) < 1e-4


def test_calibration_and_noise_come_from_the_log():
    found = solve(simulate(World(range_scale=1.05, gyro_bias=0.03, duration=1000), 0)[0]).map
    assert found.calibration.range_scale == pytest.approx(1.05, abs=0.003)
    assert found.calibration.gyro_bias == pytest.approx(0.03, abs=0.003)
    assert found.noise.range == pytest.approx(0.15, rel=0.05)
    assert found.noise.turn_per_second == pytest.approx(0.01 * 10**0.5, rel=0.2)


def test_who_sets_the_metre():
    log, truth = simulate(World(range_scale=1.05, wheel_scale=0.97), 0)
    wheels, ranges = (
        solve(log, SlamSettings(scale_from=s)).map.calibration for s in ("wheels", "ranges")
    )
    surveyed = solve(log, known=survey(truth, 2)).map.calibration
    assert (wheels.wheel_scale, ranges.range_scale) == (1, 1)
    assert (surveyed.range_scale, surveyed.wheel_scale) == pytest.approx((1.05, 0.97), abs=0.005)
    for calibration in (wheels, ranges, surveyed):
        assert calibration.scale_ratio == pytest.approx(1.05 / 0.97, abs=0.005)


def test_the_frame_is_the_first_odometry_pose(world):
    log = replace(world[0], odometry=world[0].odometry + np.array([5, -3, 0]))
    np.testing.assert_allclose(solve(log).poses[0], log.odometry[0], atol=1e-9)


@pytest.mark.parametrize("count", [2, 3, 6])
@pytest.mark.parametrize("refine", [False, True])
def test_a_survey_sets_the_frame(world, count, refine):
    log, truth = world
    found = solve(log, known=survey(truth, count), refine=refine)
    assert np.median(abs(points(found.poses) - true_path(truth, found.times))) < 0.15
    np.testing.assert_array_equal(found.beacons["B0"], truth.beacons["B0"])


def test_one_surveyed_beacon_sets_the_origin(world):
    log, truth = world
    found = solve(log, known=survey(truth, 1))
    np.testing.assert_allclose(found.beacons["B0"], truth.beacons["B0"])
    assert error(found, truth) < 0.1


def test_a_straight_drive_is_enough_among_surveyed_beacons():
    log, truth = simulate(World(route="straight", duration=40), 0)
    found = solve(log, known=survey(truth))
    assert abs(points(found.poses) - true_path(truth, found.times)).mean() < 0.15


def test_a_survey_of_other_beacons_is_refused(world):
    log, truth = world
    with pytest.raises(InputError, match="none of the known beacons"):
        solve(replace(log, ids=tuple("uvwxyz")), known=survey(truth))


def test_covariances_are_honest():
    worlds = (simulate(World(), seed) for seed in range(60))
    assert (
        0.9
        <= np.mean([scoring.beacon_errors(solve(log), truth).covered for log, truth in worlds])
        <= 0.99
    )


def test_details_are_estimated_when_present():
    world = World(max_height=6, tag_offset=0.4 - 0.25j, duration=600)
    log, truth = simulate(world, 0)
    found = solve(log)
    assert max(beacon_errors(found, truth).values()) < 0.15
    assert complex(found.map.calibration.tag_x, found.map.calibration.tag_y) == pytest.approx(
        0.4 - 0.25j, abs=0.07
    )


def test_heights_are_estimated_or_taken_as_given(world):
    log, truth = world
    high = replace(log, ranges=np.where(ids_of(log) == "B1", np.hypot(log.ranges, 5), log.ranges))
    assert solve(high, SlamSettings(tag_height=1)).map.beacons["B1"].z == pytest.approx(6, abs=0.5)
    given = solve(high, SlamSettings(tag_height=1, beacon_heights=["B1=6"]))
    assert [beacon.z for beacon in given.map.beacons.values()] == [None, 6, None, None, None, None]
    assert error(given, truth) < 0.08


def test_details_stay_off_when_absent(solved):
    assert solved.map.calibration.tag_x == solved.map.calibration.tag_y == 0
    assert all(beacon.z is None and beacon.offset == 0 for beacon in solved.map.beacons.values())


@pytest.mark.parametrize(
    "world",
    [
        World(route="straight", duration=40),
        World(route="straight", duration=60, beacons=2),
        World(route="straight", duration=100, speed=0.4, gyro_bias=0.01),
        World(route="straight", duration=40, step_noise=0, turn_noise=0),
        World(route="straight", duration=60, speed=0),
        World(route="straight", duration=60, speed=0, step_noise=0, turn_noise=0),
        World(beacons=1),
    ],
)
def test_too_little_is_not_observable(world):
    for seed in range(5):
        log = simulate(world, seed)[0]
        for variant in (log, without_odometry(log)):
            with pytest.raises(NotObservable, match="drive"):
                solve(variant)


def test_ranges_in_the_wrong_unit_give_no_map(world):
    with pytest.raises(NotObservable):
        solve(replace(world[0], ranges=world[0].ranges * 100))


def test_mixed_clocks_are_named(world):
    with pytest.raises(InputError, match="different clocks"):
        solve(replace(world[0], range_times=world[0].range_times + 1e6))


def test_weak_beacons_are_held_back_and_named():
    log, truth = simulate(World(), 1)
    leg = (abs(np.gradient(np.gradient(points(truth.path)))) > 1e-9).nonzero()[0]
    longest = np.argmax(np.diff(leg))
    start, stop = truth.times[leg[longest : longest + 2]]
    ids, times = ids_of(log), log.range_times
    kept = np.select(
        [ids == "B0", ids == "B1"], [times < 2, (times > start) & (times < stop)], True
    )
    found = solve(keeping(log, kept))
    assert "few" in found.map.held_back["B0"]
    assert "either side" in found.map.held_back["B1"]
    assert set(found.beacons) == {"B2", "B3", "B4", "B5"}
    assert error(found, truth) < 0.1


def test_beacons_may_appear_die_and_move():
    log, truth = simulate(World(), 2)
    ids, times = ids_of(log), log.range_times
    log = keeping(log, np.select([ids == "B0", ids == "B1"], [times > 150, times < 150], True))
    found = solve(moving(log, truth, "B2", 200, 3 + 4j))
    errors = beacon_errors(found, truth)
    assert errors.pop("B2") == pytest.approx(5, abs=0.2)
    assert len(errors) == 5 and max(errors.values()) < 0.2
    assert found.map.moved["B2"] == pytest.approx(200, abs=10)


def test_an_odometry_reset_is_bridged(world):
    assert error(solve(resetting(world[0], 70)), world[1]) < 0.1


def test_a_carried_robot_is_followed():
    log, truth = simulate(World(carried_at=150), 0)
    found = solve(log)
    errors = abs(to_truth(found, truth)(points(found.poses)) - true_path(truth, found.times))
    assert np.quantile(errors, 0.98) < 0.3


def test_ranges_alone(world):
    log, truth = world
    found = solve(without_odometry(log))
    assert not found.map.mirror_known
    images = (replace(found, poses=found.poses * [1, side, 1]) for side in (1, -1))
    assert min(error(image, truth) for image in images) < 0.3
    anchored = solve(without_odometry(log), known=survey(truth, 4))
    assert anchored.map.mirror_known
    assert abs(points(anchored.poses) - true_path(truth, anchored.times)).mean() < 0.3


@pytest.mark.parametrize("refine", [False, True])
def test_a_full_matrix_without_odometry_is_exact(refine):
    ranges, _, path = thesis_world(500, 0, 0)
    log = RangeLog.of(np.tile(np.arange(500), 6), np.repeat(list("abcdef"), 500), ranges.ravel())
    found, path = solve(log, refine=refine).poses[:, :2].T, rows(path).T
    assert (
        min(norm(align(found, path, mirror)(found) - path).max() for mirror in (False, True)) < 1e-4
    )


def test_a_long_log_is_solved_in_pieces(monkeypatch):
    monkeypatch.setattr("spectral_slam_ros.slam.pipeline.PIECE", 3000)
    log, truth = simulate(replace(FAMILIES["sparse"], duration=1500), 0)
    found = solve(log)
    assert found.method.startswith("pieces")
    assert error(found, truth) < 0.1
