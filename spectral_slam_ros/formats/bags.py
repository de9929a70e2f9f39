"""Open and decode rosbags: ROS 2 in sqlite3 or MCAP, and ROS 1."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import Connection
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from spectral_slam_ros.errors import InputError

ODOMETRY, RANGE = "nav_msgs/msg/Odometry", "sensor_msgs/msg/Range"
MALFORMED = (AnyReaderError, SerdeError, AssertionError)  # which, depends on the version of rosbags
UNDECODABLE = "message cannot be decoded"


@contextmanager
def opened(path: Path) -> Iterator[AnyReader]:
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
            yield bag
    except InputError:
        raise
    except Exception as error:  # each storage format has its own errors for damage
        raise InputError(f"not a readable bag, perhaps truncated ({error})") from error


def decoded(
    bag: AnyReader, chosen: Sequence[Connection], dropped: Counter[str]
) -> Iterator[tuple[str, float, Any]]:
    count = 0
    for connection, received, data in bag.messages(chosen) if chosen else ():
        count += 1
        try:
            yield connection.topic, received / 1e9, _decode(bag, connection.msgtype, data)
        except MALFORMED:
            dropped[UNDECODABLE] += 1
    if count < (listed := sum(connection.msgcount for connection in chosen)):
        raise InputError(
            f"the bag is truncated: it holds {count} of the {listed} messages it lists"
        )


def _decode(bag: AnyReader, kind: str, data: bytes) -> Any:
    try:
        return bag.deserialize(data, kind)
    except MALFORMED:
        if kind != RANGE:
            raise
        # Range gained a last field, `variance`, after Humble; a bag without definitions may have
        # it.
        return bag.deserialize(data[:-4], kind)


def full_name(topic: str) -> str:
    return "/" + topic.lstrip("/")


def learn_types(bag: AnyReader, chosen: Sequence[Connection], paths: Sequence[str]) -> None:
    """Find the definitions that a bag does not embed, in the given or the installed packages."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    installed = [Path(prefix, "share") for prefix in prefixes]
    for kind in {connection.msgtype for connection in chosen} - bag.typestore.fielddefs.keys():
        package, _, name = kind.split("/")
        folders = [Path(path, "msg") for path in paths] + [
            share / package / "msg" for share in installed
        ]
        folder = next((f for f in folders if (f / f"{name}.msg").exists()), None)
        if folder is None:
            raise InputError(
                f"the bag lacks the definition of {kind}; source its workspace or set message_paths"
            )
        for file in folder.glob("*.msg"):
            bag.typestore.register(
                get_types_from_msg(file.read_text("utf-8"), f"{package}/msg/{file.stem}")
            )
