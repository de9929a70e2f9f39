"""Drones, bare tags and bodies with several tags."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import ids_of
from scipy.spatial.transform import Rotation

from spectral_slam_ros import (
    BeaconMap,
    InputError,
    RangeLog,
    SlamSettings,
    load_map,
    read_log,
    read_survey,
    read_truth,
    save_map,
    solve,
    track,
)
from spectral_slam_ros.geometry.rotations import euler, quaternion, tilted
from spectral_slam_ros.geometry.transform import best_alignment
from spectral_slam_ros.geometry.vectors import norm, wrap
from spectral_slam_ros.sim.flights import FLIGHTS, THREE_TAGS, fly
from spectral_slam_ros.slam.data.beacon_map import Beacon
from spectral_slam_ros.slam.data.scoring import beacon_errors, compare_solution, pose_errors
from spectral_slam_ros.slam.init.factorization import factorize


def flown(name, seed=0, **changes):
    return fly(replace(FLIGHTS[name], **{"duration": 80} | changes), seed)


def surveyed(truth):
    return BeaconMap({name: Beacon(*truth.beacon(name, 3).tolist()) for name in truth.beacons})


def test_rotations_are_scipys():
    turns = Rotation.random(50, random_state=0)
    roll, pitch, yaw = euler(*turns.as_quat().T)
    assert (
        Rotation.from_quat(np.transpose(quaternion(roll, pitch, yaw))) * turns.inv()
    ).magnitude().max() < 1e-9
    level = Rotation.from_euler("xy", np.column_stack([roll, pitch])).apply([1, 2, 3])
    np.testing.assert_allclose(np.transpose(tilted([1, 2, 3], roll, pitch)), level, atol=1e-12)


def test_the_factorization_is_exact_in_space():
    beacons, path = np.split(np.random.default_rng(0).uniform(0, 10, (3, 105)), [5], axis=1)
    found = factorize(norm(beacons[..., None] - path[:, None]), np.full((3, 5), np.nan))
    onto = best_alignment(found.path, path, upright=False)
    np.testing.assert_allclose(onto(found.beacons), beacons, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "dimension"),
    [("drone", 3), ("bare drone", 3), ("waving walk", 3), ("wheels on ramps", 3), ("walk", 2)],
)
def test_the_data_choose_the_dimension(name, dimension):
    log, truth = flown(name)
    found = solve(log)
    assert found.map.dimension == dimension
    assert compare_solution(found, truth)[1] < 0.08
    assert found.map.mirror_known == bool(len(log.odometry))
    errors = beacon_errors(found, truth)
    assert errors.covered > 0.7 and not errors.confidently_wrong.any()


def test_motion_overrules_them():
    assert solve(flown("walk")[0], SlamSettings(motion="spatial")).map.dimension == 3
    flat = solve(flown("level drone")[0], SlamSettings(motion="planar"))
    assert not flat.positions[:, 2].any()


def test_the_orientations_are_the_drones():
    log, truth = flown("drone")
    found = solve(log)
    roll, pitch, yaw = euler(*found.orientations.T)
    np.testing.assert_allclose(np.transpose([wrap(roll), pitch]), log.off_plane[:, 1:], atol=1e-9)
    assert wrap(yaw - truth.yaw - (yaw - truth.yaw)[0]).std() < 0.02


@pytest.mark.parametrize("name", ["drone", "bare drone", "walk"])
def test_tracking_from_nothing(name):
    log, truth = flown(name)
    found = track(log)
    errors = pose_errors(found, truth)
    assert found.times[0] < 25 and np.median(errors.lengths) < 0.08
    assert errors.covered > 0.8 and not errors.confidently_wrong.any()


def test_a_bare_tag_is_found_again_after_an_outage():
    log, truth = flown("bare drone", duration=40)
    heard = (log.range_times < 15) | (log.range_times > 30)
    found = track(
        RangeLog.of(log.range_times[heard], ids_of(log)[heard], log.ranges[heard]),
        known=surveyed(truth),
    )
    assert np.sum(found.times > 30) > 150
    assert norm(found.positions.T - truth.at(found.times, 3)).max() < 0.4


def test_a_bare_tag_is_tracked_in_a_survey_from_the_first_second():
    log, truth = flown("bare drone", duration=30)
    found = track(log, known=surveyed(truth))
    assert found.times[0] < 1 and found.map.mirror_known
    assert np.quantile(norm(found.positions.T - truth.at(found.times, 3)), 0.95) < 0.2


def test_a_spatial_map_is_saved_whole_and_localized_in(tmp_path):
    log = flown("drone with three tags")[0]
    found = solve(log)
    save_map(tmp_path / "map.yaml", found.map)
    assert load_map(tmp_path / "map.yaml") == found.map
    again = track(log, known=load_map(tmp_path / "map.yaml"), localize=True)
    assert np.median(norm((again.positions - found.positions[-len(again.times) :]).T)) < 0.06
    arms = [(tag.x, tag.y, tag.z) for tag in found.map.tags.values()]
    np.testing.assert_allclose(np.array(arms)[:, :2], np.array(THREE_TAGS)[:, :2], atol=0.05)


@pytest.mark.parametrize("method", [solve, track])
@pytest.mark.parametrize("error", [-3, 50])
def test_one_bad_range_does_not_throw_the_path(method, error):
    log, truth = flown("walk", duration=40)
    ranges = log.ranges.copy()
    ranges[[3, 900, -1]] += error
    found = method(replace(log, ranges=abs(ranges)), known=surveyed(truth))
    assert norm(found.positions.T[:2] - truth.at(found.times)).max() < 0.25


def test_beacons_in_one_plane_leave_the_side_open():
    log, truth = flown("bare drone under a ceiling", duration=30)
    found = track(log, SlamSettings(motion="spatial"), surveyed(truth))
    assert not found.map.side_known and np.median(found.z_variances) > 1
    assert np.median(abs(found.positions[:, 2] - truth.at(found.times, 3)[2])) < 0.2


@pytest.mark.parametrize("given", [False, True])
def test_several_tags_give_a_heading_without_odometry(given):
    log, truth = flown("cart with three tags", arms_given=given)
    found = solve(log)
    assert found.map.mirror_known == given
    yaw = compare_solution(found, truth)[0].heading(found.poses[:, 2])
    errors = np.exp(1j * (yaw - np.interp(found.times, truth.times, truth.yaw)))
    assert np.angle(errors / (1 if given else errors.mean())).std() < np.radians(8)


@pytest.mark.parametrize("method", [solve, track])
def test_tags_on_two_robots_are_named(method):
    logs = [flown("walk", seed, duration=30)[0] for seed in (0, 1)]
    columns = ((each.range_times, ids_of(each), each.ranges) for each in logs)
    tags = np.repeat(["left", "right"], len(logs[0].ranges))
    both = RangeLog.of(*map(np.concatenate, zip(*columns, strict=True)), tags=tags)
    with pytest.raises(InputError, match=r"several tags \(left, right\).*set tag"):
        method(both)
    np.testing.assert_array_equal(both.of_tags(["right"]).ranges, logs[1].ranges)


@pytest.mark.parametrize(
    ("name", "survey", "target"),
    [
        ("lias_fast", "", 0.06),
        ("isas_walk1", "", 0.25),
        ("ntu_eee01", "", 0.22),
        ("hanyang_nlosA1", "truth_beacons.csv", 0.85),
    ],
)
def test_field_logs_meet_their_targets(data, name, survey, target):
    folder = data / "field" / name
    found, truth = (
        solve(read_log(folder), known=read_survey(folder / survey) if survey else None),
        read_truth(folder),
    )
    assert compare_solution(found, truth)[1] < target
    if name == "lias_fast":
        fit = compare_solution(found, truth)[0]
        errors = fit.heading(found.poses[:, 2]) - np.interp(
            found.times, truth.times, np.unwrap(truth.yaw)
        )
        assert np.sqrt(np.mean(wrap(errors) ** 2)) < np.radians(11)
