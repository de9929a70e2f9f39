"""map.yaml: the beacons, the calibration and the noise levels."""

import math
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import yaml

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming, read_yaml, write_bytes
from spectral_slam_ros.slam.beacon_map import Beacon, BeaconMap, Calibration
from spectral_slam_ros.slam.log import MAX_BEACONS
from spectral_slam_ros.slam.noise import Noise

FORMAT = 1
MIRROR = {True: "determined", False: "arbitrary"}


def save_map(path: str | Path, beacon_map: BeaconMap) -> None:
    """Write a map. The file is replaced whole or not at all."""
    write_bytes(Path(path), map_bytes(beacon_map))


def map_bytes(beacon_map: BeaconMap) -> bytes:
    calibration = beacon_map.calibration
    document = {
        "format": FORMAT,
        "beacon_count": len(beacon_map.beacons),
        "mirror": MIRROR[beacon_map.mirror_known],
        "calibration": asdict(calibration) | {"scale_ratio": calibration.scale_ratio},
        "noise": asdict(beacon_map.noise) if beacon_map.noise else {},
        "held_back": dict(beacon_map.held_back),
        "moved": dict(beacon_map.moved),
        "beacons": {
            name: _entry(beacon, calibration) for name, beacon in beacon_map.beacons.items()
        },
    }
    return yaml.safe_dump(
        document, sort_keys=False, default_flow_style=None, allow_unicode=True
    ).encode()


def load_map(path: str | Path) -> BeaconMap:
    """Read a map. One typed by hand needs only `format` and each beacon's x and y."""
    path = Path(path).expanduser()
    with blaming(path):
        document = _fields(read_yaml(path), "a map")
        if document.get("format") != str(FORMAT):
            raise InputError(
                f"this version reads maps of format {FORMAT}, not {document.get('format')}"
            )
        entries = _mapping(document.get("beacons"), "beacons")
        if not 0 < len(entries) <= MAX_BEACONS:
            raise InputError(f"a map holds 1 to {MAX_BEACONS} beacons, not {len(entries)}")
        if len(entries) < _number(document.get("beacon_count", 0), "beacon_count"):
            raise InputError(
                "it has fewer beacons than beacon_count; it is truncated, "
                "or that line is out of date"
            )
        calibration = Calibration(**_numbers(document, "calibration", Calibration))
        levels = _numbers(document, "noise", Noise)
        if min(calibration.range_scale, calibration.wheel_scale, *levels.values()) <= 0:
            raise InputError("scales and noise levels must be positive")
        if levels and len(levels) < len(fields(Noise)):
            raise InputError("noise must give every level, or none")
        return BeaconMap(
            {name: _beacon(name, entry) for name, entry in entries.items()},
            calibration,
            Noise(**levels) if levels else None,
            {
                name: str(why)
                for name, why in _mapping(document.get("held_back", {}), "held_back").items()
            },
            {
                name: _number(t, "moved")
                for name, t in _mapping(document.get("moved", {}), "moved").items()
            },
            document.get("mirror") != MIRROR[False],
        )


def _entry(beacon: Beacon, calibration: Calibration) -> dict[str, Any]:
    entry = {"x": beacon.x, "y": beacon.y, "z": calibration.tag_z if beacon.z is None else beacon.z}
    entry |= {"z_known": beacon.z is not None, "offset": beacon.offset}
    return {**entry, "covariance": beacon.covariance_matrix.tolist()}


def _beacon(name: str, entry: Any) -> Beacon:
    entry = _fields(entry, f"beacon {name}")
    where = f"beacon {name}:"
    if strays := entry.keys() - {"x", "y", "z", "z_known", "offset", "covariance"}:
        raise InputError(
            f"{where} {min(strays)!r} is not a field of a beacon; are there decimal commas?"
        )
    x, y = (_number(entry.get(axis), f"{where} {axis}") for axis in "xy")
    has_z = "z" in entry and str(entry.get("z_known")).lower() != "false"
    z = _number(entry["z"], f"{where} z") if has_z else None
    try:
        (xx, xy), (_, yy) = (
            [_number(v, "") for v in row] for row in entry.get("covariance", [[0, 0]] * 2)
        )
        if min(xx, yy) < 0 or xy * xy > xx * yy * (1 + 1e-6):
            raise ValueError
    except (TypeError, ValueError):
        raise InputError(f"{where} covariance must be a 2 x 2 covariance matrix") from None
    return Beacon(x, y, z, _number(entry.get("offset", 0), f"{where} offset"), (xx, xy, yy))


def _mapping(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a YAML mapping; is the file truncated?")
    return value


def _fields(value: Any, what: str) -> dict[str, Any]:
    return {key.lower(): item for key, item in _mapping(value, what).items()}


def _numbers(document: dict[str, Any], section: str, kind: Any) -> dict[str, float]:
    given = _fields(document.get(section, {}), section)
    return {f.name: _number(given[f.name], f.name) for f in fields(kind) if f.name in given}


def _number(value: Any, what: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must be a finite number, not {value!r}")
