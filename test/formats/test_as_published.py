"""Files as their authors publish them, and as a crash leaves them."""

import shutil
import sqlite3
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers import ids_of, run

from spectral_slam_ros import InputError, SourceSettings, read_log, read_survey, read_truth
from spectral_slam_ros.formats.bag_writer import write_bag
from spectral_slam_ros.formats.files import write_bytes
from spectral_slam_ros.sim.flights import FLIGHTS, fly
from tools.samples import write_csv_log


def read(path, text, **settings):
    path.write_text(text, encoding="utf-8")
    log = read_log(path, SourceSettings(**settings))
    return log.range_times.tolist(), ids_of(log).tolist(), log.ranges.tolist()


def test_a_lone_table_with_columns_of_its_own(tmp_path):
    text = "Stamp,to,dist,from\n1,A,2500,7\n2,B,3500,8\n"
    with pytest.raises(InputError, match=r"found: Stamp, to, dist, from.*--time-field"):
        read(tmp_path / "uwb.csv", text)
    fields = {"time_field": "stamp", "id_field": "To", "range_field": "dist", "range_unit": "mm"}
    assert read(tmp_path / "uwb.csv", text, **fields) == ([1, 2], ["A", "B"], [2.5, 3.5])
    assert read(tmp_path / "uwb.csv", text, **fields, tag_field="from", tag="8") == (
        [2],
        ["B"],
        [3.5],
    )


def test_a_column_for_each_beacon(tmp_path):
    expected = [1, 1, 2, 2], ["A1", "c", "A1", "b"], [1.5, 3.5, 1.25, 2.5]
    assert read(tmp_path / "w.csv", "time,A1,b,c\n1,1.5,,3.5\n2,1.25,2.5,\n") == expected
    text = "time,x,d_A1 (cm),d_b,d_c\n1,9,150,,3.5\n2,9,125,2.5,\n"
    assert read(tmp_path / "w.csv", text, range_field="d_*") == expected
    with pytest.raises(InputError, match="--range-field"):
        read(tmp_path / "w.csv", text)


def test_a_total_is_no_beacon_and_every_space_is_a_space(tmp_path):
    (tmp_path / "survey.csv").write_text(
        "beacon,x,y\ndock\xa01,1,2\ndock 2,3,4\nTotal,4,6\n", "utf-8"
    )
    assert [*read_survey(tmp_path / "survey.csv").beacons] == ["dock 1", "dock 2"]
    assert read(tmp_path / "r.csv", "time,beacon,range\n1,a,2\nTotal,,2\n") == ([1], ["a"], [2])


def test_odometry_as_speeds_drives_a_circle(tmp_path):
    times = np.linspace(0, 10, 201)
    (tmp_path / "ranges.csv").write_text("time,beacon,range\n1,a,2\n")
    (tmp_path / "odometry.csv").write_text(
        "time,v,omega (deg/s)\n" + "".join(f"{t},2,30\n" for t in times)
    )
    yaw, radius = np.radians(30) * times, 2 / np.radians(30)
    circle = np.column_stack([radius * np.sin(yaw), radius * (1 - np.cos(yaw)), yaw])
    np.testing.assert_allclose(read_log(tmp_path).odometry, circle, atol=1e-3)


def test_limits_are_refused_before_reading(tmp_path, monkeypatch):
    (tmp_path / "survey.csv").write_text("beacon,x,y\n" + "".join(f"{k},0,0\n" for k in range(501)))
    with pytest.raises(InputError, match="limit is 500"):
        read_survey(tmp_path / "survey.csv")
    monkeypatch.setattr("spectral_slam_ros.formats.table.MAX_ROWS", 100)
    with pytest.raises(InputError, match="at most 100 rows"):
        read_survey(tmp_path / "survey.csv")


@pytest.mark.parametrize(
    "writer", [write_csv_log, lambda path, *both: write_bag(path, *both) or path]
)
def test_a_drone_with_three_tags_survives_tables_and_bags(tmp_path, writer):
    log, truth = fly(replace(FLIGHTS["drone with three tags"], duration=5, arms_given=True), 0)
    path = writer(tmp_path / "log", log, truth)
    found = read_log(path)
    assert (found.tag_ids, found.tags.tolist(), found.lever_arms) == (
        log.tag_ids,
        log.tags.tolist(),
        log.lever_arms,
    )
    np.testing.assert_allclose(found.off_plane, log.off_plane, atol=1e-9)
    np.testing.assert_allclose(read_truth(path).positions, truth.positions)
    assert read_log(path, SourceSettings(tag="T0, T2")).tag_ids == ("T0", "T2")
    assert not len(read_log(path, SourceSettings(odometry="none")).odometry)


def test_vertices_that_are_dead_reckoning_are_no_truth(tmp_path):
    lines = [f"VERTEX_SE2 {k} A{k} {5 + k} 1 0" for k in range(5)]
    lines += [f"EDGE_SE2 0 A{k} A{k + 1} 1 0 0 1 0 0 1 0 1" for k in range(4)]
    lines += ["EDGE_SE2 0 A0 A4 4 0 0 1 0 0 1 0 1", "EDGE_SE2_XY 0 A2 L0 3 4 1 0 1"]
    (tmp_path / "log.pyfg").write_text("\n".join(lines))
    log = read_log(tmp_path / "log.pyfg")
    assert (log.odometry[:, 0].tolist(), log.ranges.tolist()) == ([0, 1, 2, 3, 4], [5])
    assert not len(read_truth(tmp_path / "log.pyfg").times)


def test_the_bag_of_a_recorder_that_was_killed(tmp_path, world):
    write_bag(tmp_path / "bag", *world)
    convert = [
        sys.executable,
        "-m",
        "rosbags.convert",
        "--src",
        "bag",
        "--dst",
        "mcap",
        "--dst-storage",
        "mcap",
    ]
    subprocess.run(convert, cwd=tmp_path, check=True)
    for name in ("bag", "mcap"):
        (tmp_path / name / "metadata.yaml").unlink()
        assert len(read_log(tmp_path / name).ranges) == len(world[0].ranges)

    storage = next((tmp_path / "mcap").iterdir())
    storage.write_bytes(cut := storage.read_bytes()[:-200_000])
    ranges = read_log(tmp_path / "mcap").ranges
    assert 100 < len(ranges) < len(world[0].ranges) and storage.read_bytes() == cut
    np.testing.assert_allclose(ranges, world[0].ranges[: len(ranges)], rtol=1e-6)

    database = sqlite3.connect(next((tmp_path / "bag").iterdir()))
    database.execute("PRAGMA journal_mode = WAL")
    with database:
        database.execute("DELETE FROM messages WHERE timestamp > 50e9")
    shutil.copytree(tmp_path / "bag", tmp_path / "open")  # the change is in the journal alone
    database.close()
    assert read_log(tmp_path / "open").range_times[-1] < 50


def test_the_published_files(data):
    folder = data / "published"
    with pytest.raises(
        InputError, match=r"RTLSStick --id-field 'ranges\[\].id' --range-field 'ranges\[\].range'"
    ):
        read_log(folder / "ISAS-Walk1.bag")
    stick = SourceSettings(
        range_type="RTLSStick", id_field="ranges[].id", range_field="ranges[].range"
    )
    assert len(read_log(folder / "ISAS-Walk1.bag", stick).ids) == 5
    starloc = SourceSettings(time_field="time_s", id_field="to_id", tag_field="from_id")
    assert read_log(folder / "starloc_uwb.csv", starloc).ids == ("11", "12", "4", "9")

    drone, truth = read_log(folder / "single_drone.pyfg"), read_truth(folder / "single_drone.pyfg")
    assert np.ptp(drone.off_plane[:, 0]) == pytest.approx(np.ptp(truth.z), rel=0.3)
    with pytest.raises(InputError, match=r"several robots \(A, B, C, D\)"):
        read_log(folder / "tiers.pyfg")
    robot = read_log(folder / "tiers.pyfg", SourceSettings(tag="B"))
    assert robot.ids == ("L0",) and robot.dropped["range is to another robot"] == 764 + 703 + 1310


def test_results_replace_nothing_that_is_not_theirs(tmp_path, world):
    log, out = write_csv_log(tmp_path / "log", world[0]), tmp_path / "out"
    write_bytes(out / "map.yaml", b"image: map.pgm\n")
    (out / "map.yaml").chmod(0o640)
    (out / ".partial-killed").mkdir()
    (out / ".partial-killed/map.yaml").touch()
    assert run("solve", log, "-o", out) == run("solve", log, "-o", out) == 0
    assert sorted(
        path.name for path in out.glob("*.*") if "map" in path.name or "bak" in path.name
    ) == ["map.yaml", "map.yaml.bak"]
    assert (out / "map.yaml.bak").read_bytes() == b"image: map.pgm\n"
    assert (out / "map.yaml").stat().st_mode & 0o777 == 0o640 and not (
        out / ".partial-killed"
    ).exists()
    solved = (out / "map.yaml").read_bytes()
    assert run("track", log, "--extend", out / "map.yaml", "-o", out) == 0
    assert (out / "map.yaml.bak1").read_bytes() == solved
