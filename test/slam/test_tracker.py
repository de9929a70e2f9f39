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

from spectral_slam_ros import NotObservable, SlamSettings, Tracker, World, simulate, solve, track
from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.sim.worlds import FAMILIES
from spectral_slam_ros.slam.data.scoring import pose_errors
from spectral_slam_ros.slam.online.history import History


def feed(tracker, log, lag=0, range_delay=0.0):
    """Yield after each odometry message. Jobs take `lag` messages, and ranges arrive late."""
    ranges = list(zip(log.range_times, ids_of(log), log.ranges, strict=True))
    heard = 0
    job = None
    due = 0
    for row, (time, pose) in enumerate(zip(log.odometry_times, log.odometry, strict=True)):
        while heard < len(ranges) and ranges[heard][0] + range_delay <= time:
            tracker.add_range(*ranges[heard])
            heard += 1
        tracker.add_odometry(time, *pose)
        if job is None:
            job, due = tracker.job(), row + lag
        if job and row >= due:
            tracker.adopt(job())
            job = None
        yield time


def run(tracker, log, **options):
    return np.array(
        [tracker.belief.xy if tracker.belief else np.nan for _ in feed(tracker, log, **options)],
        complex,
    )


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "0.1 Hz odometry"])
def test_every_family_is_tracked(name):
    world = FAMILIES[name]
    log, truth = simulate(world, 0)
    found = track(log, SlamSettings(scale_from="wheels" if world.wheel_scale == 1 else "ranges"))
    assert error(found, truth) < 0.4 * world.range_noise / 0.15
    assert len(found.times) > 0.7 * len(log.odometry)


def test_poses_use_the_past_alone(world):
    log = world[0]
    whole = track(log)
    early = keeping(
        replace(log, odometry_times=log.odometry_times[:900], odometry=log.odometry[:900]),
        log.range_times < 90,
    )
    poses = track(early).poses
    np.testing.assert_array_equal(poses, whole.poses[: len(poses)])


def test_pose_covariances_are_honest():
    worlds = (simulate(World(), seed) for seed in range(8))
    assert 0.9 <= np.mean([pose_errors(track(log), truth).covered for log, truth in worlds]) <= 0.99


@pytest.mark.parametrize("lag", [0, 25])
def test_the_first_fix_does_not_jump_and_the_frame_stays_put(world, lag):
    tracker, corrections, places = Tracker(), [], []
    for _ in feed(tracker, world[0], lag):
        corrections.append(tracker.correction)
        if tracker.belief:
            places.append(tracker.belief.xy)
    for correction in corrections[: len(corrections) - len(places) + 1]:
        assert norm(correction.translation) + abs(correction.yaw) < 1e-9
    assert tracker.solutions > 3
    assert abs(np.diff(places)).max() < 0.6


def test_slow_jobs_and_late_ranges_cost_little(world):
    log, truth = world
    for options in ({"lag": 30}, {"range_delay": 0.5}):
        path = run(Tracker(), log, **options)
        fixed = ~np.isnan(path)
        found = replace(
            track(log), times=log.odometry_times[fixed], poses=path[fixed, None].view(float)
        )
        assert error(found, truth) < 0.15


def test_bad_messages_are_counted_and_change_nothing(world):
    log, tracker = world[0], Tracker()
    for time in feed(tracker, log):
        if round(time * 10) % 100 == 50:
            for distance in (np.nan, 0.0, -1.0, np.inf):
                tracker.add_range(time, "B0", distance)
            for stamp, x in (
                (time, 9.0),
                (time - 1, 9.0),
                (time - 30, 9.0),
                (time + 1e6, 9.0),
                (time + 0.01, np.nan),
            ):
                assert not tracker.add_odometry(stamp, x, 0.0, 0.0)
    assert sum(tracker.dropped.values()) == 9 * 15
    assert tracker.belief.xy == run(Tracker(), log)[-1]


def test_a_looping_bag_starts_afresh(world):
    tracker = Tracker()
    first, second = run(tracker, world[0]), run(tracker, world[0])
    assert np.isnan(second[20])
    assert abs(np.diff(second[-500:]) / np.diff(first[-500:])).mean() == pytest.approx(1, abs=0.05)


def test_an_odometry_reset_keeps_the_map(world):
    log, truth = world
    assert error(track(resetting(log, 100)), truth) < 0.15


def test_a_straight_drive_gets_no_fix():
    with pytest.raises(NotObservable, match="straight"):
        track(simulate(World(route="straight", duration=40), 0)[0])


def test_beacons_may_appear_die_and_move():
    log, truth = simulate(World(), 2)
    ids, times = ids_of(log), log.range_times
    log = keeping(log, np.select([ids == "B0", ids == "B1"], [times > 150, times < 150], True))
    found = track(moving(log, truth, "B2", 200, 3 + 4j))
    errors = beacon_errors(found, truth)
    assert errors.pop("B2") == pytest.approx(5, abs=0.3)
    assert len(errors) == 5 and max(errors.values()) < 0.3
    assert error(found, truth) < 0.2


@pytest.mark.parametrize("localize", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_found_in_a_saved_map_and_again_after_a_carry(seed, localize):
    log, truth = simulate(World(), seed)
    mapped = solve(log)
    to_site = to_truth(mapped, truth)
    log, truth = simulate(World(duration=150, carried_at=80), seed, drive=1)
    found = track(log, known=mapped.map, localize=localize)
    errors = abs(to_site(points(found.poses)) - true_path(truth, found.times))
    assert found.times[0] < 5
    assert errors[(found.times < 80) | (found.times > 85)].max() < 0.6
    assert (found.map == mapped.map) == localize


@pytest.mark.parametrize("seed", [1001, 1013])
def test_a_blocked_beacon_does_not_drag_the_pose(seed):
    world = FAMILIES["long spells"]
    log, truth = simulate(world, seed)
    mapped = solve(log)
    to_site = to_truth(mapped, truth)
    log, truth = simulate(replace(world, duration=60, carried_at=30), seed, drive=1)
    found = track(log, known=mapped.map, localize=True)
    errors = abs(to_site(points(found.poses)) - true_path(truth, found.times))
    assert errors[found.times < 30].max() < 1


def test_no_transform_in_a_saved_map_until_found(solved):
    tracker = Tracker(known=solved.map, localize=True)
    tracker.add_odometry(1.0, 0.0, 0.0, 0.0)
    assert tracker.correction is None


def test_mapping_continues_from_a_saved_map():
    log, truth = simulate(World(), 4)
    mapped = solve(keeping(log, ids_of(log) != "B5"))
    to_site, log = to_truth(mapped, truth), simulate(World(), 4, drive=1)[0]
    grown = track(keeping(log, ids_of(log) != "B0"), known=mapped.map).map
    assert set(grown.beacons) == set(truth.beacons)
    for name, beacon in grown.beacons.items():
        assert abs(to_site(beacon.xy) - complex(*truth.beacons[name])) < 0.2


@pytest.mark.parametrize("count", [1, 2, 4])
def test_mapping_around_a_survey(world, count):
    log, truth = world
    found = track(log, known=survey(truth, count))
    assert error(found, truth) < 0.25
    assert len(found.beacons) == 6
    np.testing.assert_allclose(found.beacons["B0"], truth.beacons["B0"], atol=1e-6)


@pytest.mark.parametrize("speed", [0, 1])
def test_memory_is_bounded(monkeypatch, speed):
    monkeypatch.setattr(History, "MOST_RANGES", 1000)
    monkeypatch.setattr(History, "MOST_POSES", 2000)
    world = (
        World(duration=900)
        if speed
        else World(duration=300, route="straight", speed=0, step_noise=0)
    )
    (log, truth), tracker = simulate(world, 0), Tracker()
    for _ in feed(tracker, log):
        history = tracker.history
        assert len(history.ranges) < 1100 and len(history.odometry) < 2100
        assert len(history.trail) < 1000
    if speed:
        assert error(track(log), truth) < 0.12
