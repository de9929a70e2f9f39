"""Open and decode rosbags: ROS 2 in sqlite3 or MCAP, and ROS 1."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.interfaces.typing import Typesdict
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.bag_recovery import recovered, storage_files
from spectral_slam_ros.settings import Settings

RANGE = "sensor_msgs/msg/Range"
UNDECODABLE = "message cannot be decoded"


class Bag:
    """Only the topics that are read need a definition that can be parsed.

    That is why this is not rosbags' AnyReader, which refuses a bag for any topic in it.
    """

    def __init__(self, readers: Sequence[Any]) -> None:
        """Several readers are the files of one recording."""
        self._readers, self._store = readers, get_typestore(Stores.EMPTY)
        self._connections = [c for reader in readers for c in reader.connections if c.msgcount]
        self.topics = {c.topic: c.msgtype for c in self._connections}

    def definitions(self, kind: str) -> Typesdict:
        """Those that the bag embeds for a type, if they can be parsed."""
        with suppress(TypesysError):
            return _embedded(next(c for c in self._connections if c.msgtype == kind))
        return {}

    def topic(self, kinds: Collection[str], settings: Settings, name: str) -> str | None:
        """The topic that a setting names or, if that is left at its default, the only one."""
        wanted = getattr(settings, name)
        offered = sorted(topic for topic, kind in self.topics.items() if kind in kinds)
        for topic in offered:
            if full_name(topic) == full_name(wanted):
                return topic
        if len(offered) > 1 or wanted != getattr(type(settings), name):
            raise InputError(
                f"no {' or '.join(kinds)} on {wanted}; "
                f"set {name} to one of the bag's: {', '.join(offered) or 'none'}"
            )
        return offered[0] if offered else None

    def messages(
        self, topics: Collection[str | None], dropped: Counter[str], packages: Sequence[str] = ()
    ) -> Iterator[tuple[str, float, Any]]:
        """Topic, time of arrival and message. `packages` hold definitions that the bag lacks."""
        chosen = [c for c in self._connections if c.topic in topics]
        self._learn_types(chosen, packages)
        count, listed = 0, sum(connection.msgcount for connection in chosen)
        parts = (
            (r, [c for c in r.connections if c.topic in topics and c.msgcount])
            for r in self._readers
        )
        for connection, received, data in chain(*(r.messages(own) for r, own in parts if own)):
            count += 1
            try:
                yield connection.topic, received / 1e9, self._decode(data, connection.msgtype)
            except SerdeError:
                dropped[UNDECODABLE] += 1
        if count < listed:
            raise InputError(f"the bag is truncated: it holds {count} of its {listed} messages")

    def _decode(self, data: bytes, kind: str) -> Any:
        if isinstance(self._readers[0], rosbag1.Reader):
            return self._store.deserialize_ros1(data, kind)
        try:
            return self._store.deserialize_cdr(data, kind)
        except SerdeError:
            if kind != RANGE:
                raise
            # Range gained a last field after Humble, and a bag without definitions may have it.
            return self._store.deserialize_cdr(data[:-4], kind)

    def _learn_types(self, chosen: Sequence[Connection], packages: Sequence[str]) -> None:
        types: Typesdict = {}
        for connection in chosen:
            types |= _embedded(connection)
        if any(connection.msgtype not in types for connection in chosen):
            types = get_typestore(Stores.ROS2_HUMBLE).fielddefs | types
        for kind in {connection.msgtype for connection in chosen} - types.keys():
            types = _installed(kind, packages) | types
        self._store.register(types)


@contextmanager
def opened(path: Path) -> Iterator[Bag]:
    version = rosbag1 if path.is_file() and path.suffix == ".bag" else rosbag2
    try:
        with TemporaryDirectory() as scratch, ExitStack() as stack:
            files = [path]
            if version is rosbag2 and not (path / "metadata.yaml").exists():
                files = storage_files(path) if path.is_dir() else files
                files = [recovered(file, Path(scratch)) for file in files]
            yield Bag([stack.enter_context(version.Reader(file)) for file in files])
    except InputError:
        raise
    except Exception as error:  # each storage format has its own errors for damage
        if isinstance(error, KeyError) and error.args in (("",), ("unknown",)):
            raise InputError(
                "a topic was recorded without its definition, which rosbags cannot pass over; "
                "copy the topics that you need with `ros2 bag convert`"
            ) from error
        raise InputError(f"not a readable bag, perhaps truncated ({error})") from error


def full_name(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _embedded(connection: Connection) -> Typesdict:
    form, text = connection.msgdef.format, connection.msgdef.data
    if form == MessageDefinitionFormat.MSG:
        return get_types_from_msg(text, connection.msgtype)
    types: Typesdict = {}
    for idl in filter(None, re.split(r"={80}\nIDL: .*\n", text)):
        types |= get_types_from_idl(idl)
    return types


def _installed(kind: str, packages: Sequence[str]) -> Typesdict:
    """The definitions of a type's package, from the given folders or the sourced workspaces."""
    package, _, name = kind.split("/")
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    homes = [*map(Path, packages), *(Path(prefix, "share", package) for prefix in prefixes)]
    home = next((home for home in homes if (home / f"msg/{name}.msg").exists()), None)
    if home is None:
        raise InputError(
            f"the bag lacks the definition of {kind}; source its workspace or set message_paths"
        )
    types: Typesdict = {}
    for file in home.glob("msg/*.msg"):
        types |= get_types_from_msg(file.read_text("utf-8"), f"{package}/msg/{file.stem}")
    return types
