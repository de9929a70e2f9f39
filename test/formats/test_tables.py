"""CSV files as people save them."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import ids_of

from spectral_slam_ros import InputError, World, read_log, read_survey, read_truth, simulate
from tools.samples import write_csv_log

CLEAN = "time,beacon,range\n1.5,007,2.25\n2.5,no,3.5\n"


def read(folder, text):
    (folder / "ranges.csv").write_text(text, encoding="utf-8", newline="")
    log = read_log(folder)
    return log.range_times.tolist(), ids_of(log).tolist(), log.ranges.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ";").replace(".", ","),
        "Site survey, 3 May\n\n" + CLEAN.replace("\n2.5", "\n,,\n\n2.5"),
        "Range (m),rssi,BEACON,Time [s]\n3.5,-80,no,2.5\n2.25,-70,007,1.5",
        '# time,beacon,range\n"1,5","007","2,25"\n"2,5","no","3,5"\n',
    ],
)
def test_variants_read_alike(tmp_path, text):
    assert read(tmp_path, text) == ([1.5, 2.5], ["007", "no"], [2.25, 3.5])


def test_nanoseconds_since_1970(tmp_path):
    assert read(tmp_path, "time,beacon,range\n1700000000500000000,a,1\n")[0] == [1700000000.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,beacon,range\n", "no rows"),
        ("time,id,range\n1,a,2\n", "no header line.*missing: beacon"),
        (CLEAN + "3.5,a", "line 4.*truncated"),
        (CLEAN + "3.5,a,far\n", "line 4.*'far'"),
        (CLEAN + "3,5,a,2,5\n", "line 4.*decimal commas"),
        (CLEAN + '3.5,a,"1,234.5"\n', "line 4.*thousands"),
        (CLEAN + "3.5,,2\n", "line 4.*beacon is empty"),
        ('time,beacon,range (mm)\n1,a,900\n2,a,"1,250"\n', "line 3.*thousands"),
        ('time,beacon,range\n1.5,a,900\n2.5,a,"1,250"\n', "line 3.*thousands"),
        ("time;beacon;range\n1,5;a;900\n2,5;a;1.250\n", "line 3.*thousands"),
        ('time,beacon,range,note\n1,a,2,"wall\n2,a,3,\n', "quote left open"),
        ("time,beacon,range\n1700000000500,a,1\n", "seconds"),
        ("time,beacon,range\n0,a,1\n100000000,a,1\n200000000,a,1\n", "seconds"),
        ("time,beacon,range\n1,a,0\n", "no usable range"),
    ],
)
def test_bad_tables_name_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"{tmp_path}.*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time (ms),beacon,range [mm]", "1500,a,2250"),
        ("Time [ns],beacon,range (cm)", "1.5e9,a,225"),
    ],
)
def test_units_in_the_header(tmp_path, header, row):
    assert read(tmp_path, f"{header}\n{row}\n") == ([1.5], ["a"], [2.25])


def test_milliseconds_from_zero_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"time \(ms\)"):
        read(tmp_path, "time,beacon,range\n" + "".join(f"{100 * k},a,{1 + k}\n" for k in range(50)))


@pytest.mark.parametrize(
    ("factor", "cause"),
    [(180 / np.pi, "degrees"), (-1, "turns against"), (0, "yaw column is all zero")],
)
def test_a_yaw_of_another_convention_is_refused(tmp_path, world, factor, cause):
    log = replace(world[0], odometry=world[0].odometry * [1, 1, factor])
    with pytest.raises(InputError, match=cause):
        read_log(write_csv_log(tmp_path, log))


def test_a_robot_that_spins_as_it_drives_is_not(tmp_path):
    log = simulate(World(sideways=True), 0)[0]
    np.testing.assert_array_equal(read_log(write_csv_log(tmp_path, log)).odometry, log.odometry)


def test_truth_is_read_apart(tmp_path, world):
    truth = read_truth(write_csv_log(tmp_path, *world))
    np.testing.assert_array_equal(truth.path, world[1].path)
    assert not any("tru" in name for name in vars(read_log(tmp_path)))


def test_surveys(tmp_path):
    path = tmp_path / "survey.csv"
    path.write_text("beacon,x,y,z\n0x1A,1,2,3\n$x$,4,5,\n")
    assert [(n, b.x, b.z) for n, b in read_survey(path).beacons.items()] == [
        ("0x1A", 1, 3),
        ("$x$", 4, None),
    ]
    path.write_text("beacon,x,y,z (ft)\na,1,2,3\n")
    with pytest.raises(InputError, match="unit"):
        read_survey(path)
    path.write_text("beacon,x,y\na,1,2\na,4,5\n")
    with pytest.raises(InputError, match=r"line 3.*twice"):
        read_survey(path)
