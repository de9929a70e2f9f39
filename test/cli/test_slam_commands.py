import json
import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import run

from spectral_slam_ros import World, load_map, simulate
from tools.samples import write_csv_log

OUTPUTS = {"trajectory.tum", "map.yaml", "summary.json", "report.png"}


@pytest.fixture
def log(tmp_path, world):
    return write_csv_log(tmp_path / "log", *world)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.mark.parametrize("command", [["solve"], ["solve", "--no-refine"], ["track"]])
def test_the_reported_error_is_evos(log, tmp_path, world, command):
    files = pytest.importorskip("evo.tools.file_interface")
    metrics = pytest.importorskip("evo.core.metrics")
    assert run(*command, log, "-o", tmp_path / "out") == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == OUTPUTS
    found = files.read_tum_trajectory_file(tmp_path / "out/trajectory.tum")
    xyz = np.pad(world[1].path, ((0, 0), (0, 1)))[-found.num_poses :]
    truth = type(found)(xyz, found.orientations_quat_wxyz, found.timestamps)
    found.align(truth)
    ape = metrics.APE()
    ape.process_data((truth, found))
    assert summary(tmp_path / "out")["position_error"] == pytest.approx(
        ape.get_statistic(metrics.StatisticsType.rmse)
    )


def test_the_truth_changes_no_estimate(log, tmp_path):
    run("solve", log, "-o", tmp_path / "with")
    for path in log.glob("truth*"):
        path.unlink()
    run("solve", log, "-o", tmp_path / "without")
    for name in ("trajectory.tum", "map.yaml"):
        assert (tmp_path / "with" / name).read_bytes() == (tmp_path / "without" / name).read_bytes()


def test_convert_survey_and_localize(log, tmp_path, world):
    bag, saved = tmp_path / "bag", tmp_path / "map"
    assert run("convert", log, bag) == 0
    assert run("solve", bag, "-o", saved, "--beacons", log / "truth_beacons.csv") == 0
    assert run("track", bag, "-o", tmp_path / "out", "--map", saved / "map.yaml") == 0
    last = np.loadtxt(tmp_path / "out/trajectory.tum")[-1]
    np.testing.assert_allclose(last[1:3], world[1].path[-1], atol=0.3)


def test_odd_ids_stay_text(tmp_path, world):
    ids = ("007", "no", "0x1A", "$x^$", "_a,b", "信标")
    log = write_csv_log(tmp_path / "log", replace(world[0], ids=ids))
    assert run("solve", log, "-o", tmp_path) == 0
    assert set(load_map(tmp_path / "map.yaml").beacons) == set(ids)
    assert set(summary(tmp_path)["beacons"]) == set(ids)


def test_options_overrule_the_parameter_file(log, tmp_path):
    (tmp_path / "p.yaml").write_text(
        "range_slam:\n  ros__parameters: {scale_from: ranges, tag_height: 1, mode: mapping}"
    )
    options = "--params", tmp_path / "p.yaml", "--tag-height", 2
    assert run("solve", log, "-o", tmp_path, *options) == 0
    calibration = summary(tmp_path)["calibration"]
    assert (calibration["range_scale"], calibration["tag_z"]) == (1, 2)


def test_failures_say_one_thing_and_keep_earlier_output(log, tmp_path, capsys):
    out = tmp_path / "out"
    run("solve", log, "-o", out)
    before = {path: path.read_bytes() for path in out.iterdir()}
    straight = write_csv_log(
        tmp_path / "straight", simulate(World(route="straight", duration=30), 0)[0]
    )
    (tmp_path / "junk.bag").write_bytes(b"\x00\xff" * 99)
    failures = [
        (3, "not observable", ["solve", straight]),
        (3, "not observable", ["track", straight]),
        (2, "No such file", ["solve", tmp_path / "absent"]),
        (2, "not a readable bag", ["solve", tmp_path / "junk.bag"]),
        (2, "not a log", ["solve", out / "report.png"]),
        (2, "found: time, x, y, yaw.*--id-field", ["solve", log / "odometry.csv"]),
        (2, "UTF-8", ["track", log, "--map", tmp_path / "junk.bag"]),
        (2, "scale_from", ["solve", log, "--scale-from", "gps"]),
        (2, "is for bags", ["solve", log, "--range-time", "arrival"]),
        (2, "marvelmind", ["solve", log, "--driver", "unknown"]),
    ]
    for code, cause, arguments in failures:
        capsys.readouterr()
        assert run(*arguments, "-o", out) == code
        (line,) = capsys.readouterr().err.splitlines()
        assert re.search(cause, line)
    assert before == {path: path.read_bytes() for path in out.iterdir()}
    assert run("solve", log, "-o", tmp_path / "junk.bag") == 2


@pytest.mark.parametrize("command", ["solve", "track"])
def test_the_parameter_files_survey_sets_the_frame(log, tmp_path, world, command, caplog):
    given = f"{{beacons_file: {log / 'truth_beacons.csv'}, tag_heigth: 1}}"
    (tmp_path / "p.yaml").write_text(f"/**:\n  ros__parameters: {given}")
    assert run(command, log, "-o", tmp_path, "--params", tmp_path / "p.yaml") == 0
    found = load_map(tmp_path / "map.yaml").beacons["B0"]
    np.testing.assert_allclose(found.position, world[1].beacons["B0"])
    assert "did you mean tag_height?" in caplog.text


def test_a_known_beacon_that_is_never_heard_is_named(log, tmp_path, capsys):
    assert run("solve", log, "-o", tmp_path, "--beacon-heights", "BO=2") == 0
    assert "beacon BO was given, but is never heard" in capsys.readouterr().out
