import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import yaml
from helpers import ids_of
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from spectral_slam_ros import InputError, SourceSettings, read_log, read_truth
from spectral_slam_ros.formats.bag_writer import blank, write_bag
from spectral_slam_ros.formats.parameter_file import driver_preset, read_parameters


@pytest.fixture
def bag(tmp_path, world):
    write_bag(tmp_path / "bag", *world)
    return tmp_path / "bag"


def preset(name, **more):
    return SourceSettings(**read_parameters(driver_preset(name), SourceSettings) | more)


def assert_same(log, original):
    assert ids_of(log).tolist() == ids_of(original).tolist()
    np.testing.assert_allclose(log.ranges, original.ranges, rtol=1e-6)
    np.testing.assert_allclose(log.range_times, original.range_times, atol=1e-8)
    np.testing.assert_allclose(log.odometry, original.odometry, atol=1e-9)


def strip_definitions(bag):
    """As Humble records: no message definitions in the bag."""
    with sqlite3.connect(next(bag.glob("*.db3"))) as database:
        database.execute("DELETE FROM message_definitions")
        database.execute("UPDATE schema SET schema_version = 3")
    database.close()


def add_topic(bag, encoding, definition, digest):
    kind = "other/msg/Thing"
    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as database, database:
        database.execute(
            "INSERT INTO topics VALUES (99, '/other', ?, 'cdr', '', ?)", [kind, digest]
        )
        row = kind, encoding, definition, digest
        database.execute("INSERT INTO message_definitions VALUES (99, ?, ?, ?, ?)", row)
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
    topics = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
    about = {"name": "/other", "type": kind, "type_description_hash": digest}
    topics.append({"message_count": 0, "topic_metadata": topics[0]["topic_metadata"] | about})
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))


def test_round_trip(bag, world):
    assert_same(read_log(bag), world[0])
    np.testing.assert_allclose(read_truth(bag).path, world[1].path)
    assert read_truth(bag).beacons.keys() == world[1].beacons.keys()
    about = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (about["version"], about["storage_identifier"]) == (8, "sqlite3")


def test_odometry_from_tf(tmp_path, world):
    bag, log = tmp_path / "bag", world[0].shifted(100)  # in TF, a stamp of 0 is no time at all
    write_bag(bag, log, world[1])
    assert_same(read_log(bag, SourceSettings(odom_topic="")), log)
    assert not len(read_log(bag, SourceSettings(odometry="none")).odometry)


@pytest.mark.parametrize("target", [["old.bag"], ["new", "--dst-storage", "mcap"]])
def test_ros1_and_mcap(bag, world, target):
    command = [sys.executable, "-m", "rosbags.convert", "--src", bag, "--dst", *target]
    subprocess.run(command, cwd=bag.parent, check=True)
    assert_same(read_log(bag.parent / target[0]), world[0])


def test_the_newer_range_layout_without_definitions(bag, world):
    strip_definitions(bag)
    assert_same(read_log(bag), world[0])


def test_a_truncated_bag(bag):
    storage = next(bag.glob("*.db3"))
    storage.write_bytes(storage.read_bytes()[:300_000])
    with pytest.raises(InputError, match="truncated"):
        read_log(bag)


def test_a_bag_is_never_overwritten(bag, world):
    with pytest.raises(InputError, match="exists"):
        write_bag(bag, *world)


def test_wrong_settings_say_what_the_bag_has(bag):
    with pytest.raises(InputError, match=r"/ranges \(sensor_msgs/msg/Range\)"):
        read_log(bag, preset("marvelmind"))
    with pytest.raises(InputError, match="no attribute 'distance'"):
        read_log(bag, SourceSettings(range_field="distance"))


ITEM = "string id\nfloat32 dis\nfloat32 dist\nfloat32 distance\nfloat32 range"
# Preset: type, definition, and fields that say "beacon 1 is 2.5 m away".
DRIVERS = {
    "nooploop_nodeframe2": ("LinktrackNodeframe2", "uint8 id\nItem[] nodes", [9, None]),
    "nooploop_nodeframe3": ("LinktrackNodeframe3", "uint8 id\nItem[] nodes", [9, None]),
    "nooploop_tagframe0": (
        "LinktrackTagframe0",
        "uint8 id\nfloat32[8] dis_arr",
        [9, np.float32([0, 2.5] + [0] * 6)],
    ),
    "marvelmind": (
        "BeaconDistance",
        "uint8 address_hedge\nuint8 address_beacon\nfloat64 distance_m",
        [9, 1, 2.5],
    ),
    "terabee": ("RtlsTrackerFrame", "Item[] anchors", None),
    "bitcraze": (
        "RangeArray",
        "float32[] ranges\nbool[] valid",
        [np.float32([7, 2.5]), np.array([False, True])],
    ),
    "gtec": ("Ranging", "uint16 anchor_id\nuint16 tag_id\nint32 range", [1, 9, 2500]),
    "p440": (
        "UwbRange",
        "uint8 requester_id\nuint8 responder_id\nuint8 range_status\nuint8 antenna\n"
        "float32 distance",
        [9, 1, 0, 0, 2.5],
    ),
    "dwm1001": ("UWBMeas", "Item[] measurements", None),
    "mrpt": ("ObservationRangeBeacon", "Item[] sensed_data", None),
}


def driver_bag(path, driver, about=None, topic="/uwb"):
    """One range without a header, just after odometry whose stamp is on another clock."""
    name, definition, values = about or DRIVERS[driver]
    store, kind = get_typestore(Stores.ROS2_JAZZY), f"radio/msg/{name}"
    store.register(
        get_types_from_msg(ITEM, "radio/msg/Item") | get_types_from_msg(definition, kind)
    )
    items = [store.types["radio/msg/Item"](name, *[2.5] * 4) for name in ("1", "-1")]
    items = items if driver == "mrpt" else items[:1]
    message = store.types[kind](*(items if v is None else v for v in values or [None]))
    odometry = blank("nav_msgs/msg/Odometry")
    odometry.header.stamp.sec, odometry.pose.pose.orientation.w = 50, 1
    with Writer(path, version=8) as writer:
        for time, where, sent in ((1000, "/base/odom", odometry), (1001, topic, message)):
            connection = writer.add_connection(where, sent.__msgtype__, typestore=store)
            writer.write(connection, time * 10**9, store.serialize_cdr(sent, sent.__msgtype__))
    return path


@pytest.mark.parametrize("driver", DRIVERS)
def test_driver_presets(tmp_path, driver):
    log = read_log(driver_bag(tmp_path / "bag", driver), preset(driver))
    assert (log.range_times.tolist(), log.ids, log.ranges.tolist()) == ([51], ("1",), [2.5])


def test_definitions_from_a_package_folder(tmp_path):
    bag = driver_bag(tmp_path / "bag", "gtec")
    strip_definitions(bag)
    with pytest.raises(InputError, match="message_paths"):
        read_log(bag, preset("gtec"))
    (tmp_path / "radio/msg").mkdir(parents=True)
    (tmp_path / "radio/msg/Ranging.msg").write_text(DRIVERS["gtec"][1])
    assert read_log(bag, preset("gtec", message_paths=[str(tmp_path / "radio")])).ranges == [2.5]


def test_the_tag_filter(tmp_path):
    bag = driver_bag(tmp_path / "bag", "gtec")
    assert read_log(bag, preset("gtec", tag=9)).ids == ("1",)
    with pytest.raises(InputError, match="only from 9"):
        read_log(bag, preset("gtec", tag=8))


@pytest.mark.parametrize(
    ("driver", "about", "topic"),
    [
        ("gtec", ("Ranging", "uint16 anchorId\nuint16 tagId\nint32 range", [1, 9, 2500]), "/uwb"),
        (
            "uwb_ros",
            ("RangeStamped", "uint8 from_id\nuint8 to_id\nfloat32 range", [9, 1, 2.5]),
            "/uwb",
        ),
        (
            "uwb_ros",
            ("RangeStamped", "uint8 from_id\nuint8 to_id\nfloat32 range", [1, 9, 2.5]),
            "/uwb",
        ),
        ("dwm1001", None, "/uwb/ID_9/distances"),
        ("nooploop_nodeframe3", None, "/uwb"),
        ("p440", None, "/uwb"),
    ],
)
def test_presets_find_the_tag(tmp_path, driver, about, topic):
    bag = driver_bag(tmp_path / "bag", driver, about, topic)
    log = read_log(bag, preset(driver, tag=9))
    assert (log.ids, log.ranges.tolist()) == (("1",), [2.5])
    with pytest.raises(InputError, match="no range is from tag 8"):
        read_log(bag, preset(driver, tag=8))


def test_what_a_driver_disowns_is_dropped(tmp_path):
    failed = (*DRIVERS["p440"][:2], [9, 1, 1, 0, 2.5])
    with pytest.raises(InputError, match="flagged invalid"):
        read_log(driver_bag(tmp_path / "p440", "p440", failed), preset("p440"))
    limited = "Reading", "float32 min_range\nfloat32 max_range\nfloat32 range", [0.2, 2.0, 2.5]
    with pytest.raises(InputError, match="max_range"):
        read_log(
            driver_bag(tmp_path / "far", "", limited),
            SourceSettings(range_type="Reading", id_field=""),
        )
    with pytest.raises(InputError, match="nothing says which tag"):
        read_log(driver_bag(tmp_path / "bag", "terabee"), preset("terabee", tag=9))


def test_the_tiers_bags(data):
    line = read_log(data / "bags/tiers_line", preset("tiers", tag="n_5"))
    assert line.ids == ("n_1", "n_2", "n_3", "n_4") and not len(line.odometry)
    with pytest.raises(InputError, match="several tags"):
        read_log(data / "bags/tiers_line", preset("tiers"))
    with pytest.raises(InputError, match="/cali/turtle05/odom"):
        read_log(data / "bags/tiers_turtlebots")
    bots = read_log(
        data / "bags/tiers_turtlebots",
        preset("tiers", tag="n_5", odom_topic="/cali/turtle05/odom", range_time="arrival"),
    )
    assert len(bots.ids) == 7 and len(bots.odometry) > 150
    assert abs(bots.range_times[0] - bots.odometry_times[0]) < 5


@pytest.mark.parametrize(
    ("definition", "digest"),
    [("char data", "RIHS01_" + "a" * 64), ("=" * 80 + "\nSRV: a/srv/B\nPart part\n---\n", "")],
)
def test_a_topic_that_is_not_read_needs_no_usable_definition(bag, world, definition, digest):
    add_topic(bag, "ros2msg", definition, digest)
    assert_same(read_log(bag), world[0])


def test_a_topic_recorded_without_its_definition_is_named_as_the_cause(bag):
    add_topic(bag, "unknown", "", "")
    with pytest.raises(InputError, match="ros2 bag convert"):
        read_log(bag)


def test_definitions_in_idl(tmp_path):
    bag = driver_bag(tmp_path / "bag", "gtec")
    struct = "struct Ranging { uint16 anchor_id; uint16 tag_id; int32 range; };"
    idl = "=" * 80 + f"\nIDL: radio/msg/Ranging\nmodule radio {{ module msg {{ {struct} }}; }};\n"
    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as database, database:
        database.execute(
            "UPDATE message_definitions SET encoding = 'ros2idl', encoded_message_definition = ? "
            "WHERE topic_type = 'radio/msg/Ranging'",
            [idl],
        )
    assert read_log(bag, preset("gtec")).ranges.tolist() == [2.5]
