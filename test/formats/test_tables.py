"""CSV files as people save them."""

import numpy as np
import pytest
from helpers import ids_of, write_csv_log
from hypothesis import given
from hypothesis import strategies as st

from spectral_slam_ros import InputError, RangeLog, read_log, read_survey, read_truth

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
        ("t,id,d\n1,a,2\n", "no header line"),
        (CLEAN + "3.5,a", "line 4.*truncated"),
        (CLEAN + "3.5,a,far\n", "line 4.*'far'"),
        (CLEAN + "3,5,a,2,5\n", "line 4.*decimal commas"),
        (CLEAN + '3.5,a,"1,234.5"\n', "line 4.*thousands"),
        (CLEAN + "3.5,,2\n", "line 4.*beacon is empty"),
        ("time,beacon,range\n1700000000500,a,1\n", "seconds"),
        ("time,beacon,range\n0,a,1\n100000000,a,1\n200000000,a,1\n", "seconds"),
        ("time,beacon,range\n1,a,0\n", "no usable range"),
    ],
)
def test_bad_tables_name_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"{tmp_path}.*{cause}"):
        read(tmp_path, text)


names = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)


@given(st.lists(st.tuples(st.floats(0, 1e5), names, st.floats(0.01, 1e4)), min_size=1, max_size=20))
def test_any_ranges_survive(tmp_path_factory, readings):
    log = RangeLog.of(*zip(*readings, strict=True), [0.0], [[0, 0, 0]])
    again = read_log(write_csv_log(tmp_path_factory.mktemp("log"), log))
    assert again.ids == log.ids
    for name in ("range_times", "beacons", "ranges"):
        np.testing.assert_array_equal(getattr(again, name), getattr(log, name))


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
    path.write_text("beacon,x,y\na,1,2\na,4,5\n")
    with pytest.raises(InputError, match=r"line 3.*twice"):
        read_survey(path)
