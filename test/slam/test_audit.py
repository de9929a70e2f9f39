"""Surveys and maps that do not belong to the site."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import error, survey

from spectral_slam_ros import BeaconMap, NotObservable, World, simulate, solve, track
from spectral_slam_ros.sim.worlds import FAMILIES
from spectral_slam_ros.slam.data.beacon_map import Beacon
from spectral_slam_ros.slam.selection.survey import compare_maps


def beacon_map(places):
    return BeaconMap({name: Beacon(xy.real, xy.imag) for name, xy in places.items()})


def places_of(known):
    return {name: beacon.xy for name, beacon in known.beacons.items()}


@pytest.mark.parametrize("method", [solve, track])
def test_a_survey_with_x_and_y_swapped_is_refused(world, method):
    log, truth = world
    swapped = {name: complex(y, x) for name, (x, y) in truth.beacons.items()}
    with pytest.raises(NotObservable, match="known beacons are the mirror image"):
        method(log, known=beacon_map(swapped))


@pytest.mark.parametrize("method", [solve, track])
def test_another_sites_map_is_refused(solved, method):
    with pytest.raises(NotObservable, match="this site's"):
        method(simulate(World(duration=80), 9)[0], known=solved.map)


@pytest.mark.parametrize("seed", range(3))
def test_the_right_survey_is_accepted_on_a_short_hard_log(seed):
    log, truth = simulate(World(duration=60, outliers=0.2, range_scale=1.05), seed)
    assert error(solve(log, known=survey(truth)), truth) < 0.2


def test_a_frame_and_a_few_moved_beacons_are_no_objection(solved):
    places = {name: 1.1 * np.exp(2j) * xy + 500 for name, xy in places_of(solved.map).items()}
    places["B0"] += 20
    assert compare_maps(beacon_map(places), solved.map).agrees
    assert not any(compare_maps(beacon_map({"B0": 0j, "B1": 1j, "other": 1}), solved.map))
    in_feet = {name: 3.28 * xy for name, xy in places.items()}
    assert "units" in compare_maps(beacon_map(in_feet), solved.map).objection


def test_a_carry_is_no_reason_to_refuse_the_right_map():
    site = solve(simulate(FAMILIES["sparse"], 1033)[0]).map
    log = simulate(replace(FAMILIES["sparse"], duration=60, carried_at=30), 1033, drive=1)[0]
    assert track(log, known=site, localize=True).times[-1] == 60
