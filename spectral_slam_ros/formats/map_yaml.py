"""map.yaml: the beacons, the calibration and the noise levels."""

import math
from dataclasses import MISSING, asdict, fields
from pathlib import Path
from typing import Any

import yaml

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming, read_yaml, write_bytes
from spectral_slam_ros.slam.data.beacon_map import Beacon, BeaconMap, Calibration, Tag
from spectral_slam_ros.slam.data.log import MAX_BEACONS
from spectral_slam_ros.slam.models.noise import Noise

FORMAT = 1
MIRROR = {True: "determined", False: "arbitrary"}
Triple = tuple[float, float, float]


def save_map(path: str | Path, beacon_map: BeaconMap) -> None:
    """Write a map. The file is replaced whole or not at all."""
    write_bytes(Path(path), map_bytes(beacon_map))


def map_bytes(beacon_map: BeaconMap) -> bytes:
    calibration = beacon_map.calibration
    document = {
        "format": FORMAT,
        "beacon_count": len(beacon_map.beacons),
        "mirror": MIRROR[beacon_map.mirror_known],
        "metre_deviation": beacon_map.metre_deviation,
        "calibration": asdict(calibration) | {"scale_ratio": calibration.scale_ratio},
        "noise": beacon_map.noise.learned() if beacon_map.noise else {},
        "held_back": dict(beacon_map.held_back),
        "moved": dict(beacon_map.moved),
        **({"motion": "spatial"} if beacon_map.dimension == 3 else {}),
        **({} if beacon_map.side_known else {"side": MIRROR[False]}),
        **({"tags": {n: asdict(t) for n, t in beacon_map.tags.items()}} if beacon_map.tags else {}),
        "beacons": {
            name: _entry(beacon, calibration) for name, beacon in beacon_map.beacons.items()
        },
    }
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return text.encode()


def load_map(path: str | Path) -> BeaconMap:
    """Read a map. One typed by hand needs only `format` and each beacon's x and y."""
    path = Path(path).expanduser()
    with blaming(path):
        if path.is_dir():
            raise InputError("this is a folder; name the map.yaml in it")
        document = read_yaml(path)
        if not isinstance(document, dict):
            raise InputError("not a map, which is a YAML mapping; a table of beacons is a survey")
        return _map(_fields(document, "a map"))


def _map(document: dict[str, Any]) -> BeaconMap:
    if (version := document.get("format")) != str(FORMAT):
        found = f"not {version}" if version else f"and the line `format: {FORMAT}` is missing"
        raise InputError(f"this version reads maps of format {FORMAT}, {found}")
    entries = _mapping(document.get("beacons"), "beacons")
    if not 0 < len(entries) <= MAX_BEACONS:
        raise InputError(f"a map holds 1 to {MAX_BEACONS} beacons, not {len(entries)}")
    if len(entries) < _number(document.get("beacon_count", 0), "beacon_count"):
        raise InputError(
            "it has fewer beacons than beacon_count; it is truncated, or that line is out of date"
        )
    calibration = Calibration(**_numbers(document, "calibration", Calibration))
    levels = _numbers(document, "noise", Noise)
    required = [entry.name for entry in fields(Noise) if entry.default is MISSING]
    scales = calibration.range_scale, calibration.wheel_scale, calibration.turn_scale
    if (
        min(*scales, *(levels.get(name, 1) for name in required)) <= 0
        or min(levels.values(), default=0) < 0
    ):
        raise InputError("scales and noise levels must be positive")
    if levels and not levels.keys() >= set(required):
        raise InputError("noise must give the level of the range, or none at all")
    held_back, moved = (_mapping(document.get(key, {}), key) for key in ("held_back", "moved"))
    return BeaconMap(
        beacons={name: _beacon(name, entry) for name, entry in entries.items()},
        calibration=calibration,
        noise=Noise(**levels) if levels else None,
        held_back={name: str(why) for name, why in held_back.items()},
        moved={name: _number(time, "moved") for name, time in moved.items()},
        mirror_known=str(document.get("mirror")).lower() != MIRROR[False],
        metre_deviation=_number(document.get("metre_deviation", 0), "metre_deviation"),
        tags={
            name: _tag(name, tag)
            for name, tag in _mapping(document.get("tags", {}), "tags").items()
        },
        dimension=3 if str(document.get("motion")).lower() == "spatial" else 2,
        side_known=str(document.get("side")).lower() != MIRROR[False],
    )


def _tag(name: str, entry: Any) -> Tag:
    section = f"tag {name}"
    return Tag(**{"x": 0.0, "y": 0.0} | _numbers({section: entry}, section, Tag))


def _entry(beacon: Beacon, calibration: Calibration) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "x": beacon.x,
        "y": beacon.y,
        "z": calibration.tag_z if beacon.z is None else beacon.z,
    }
    entry |= {"z_known": beacon.z is not None, "offset": beacon.offset}
    for key in ("covariance", "local_covariance"):
        if entries := getattr(beacon, key):
            xx, xy, yy = entries
            entry[key] = [[xx, xy], [xy, yy]]
    if beacon.vertical_covariance:
        (xz, yz, zz), (x, y) = beacon.vertical_covariance, entry["covariance"]
        entry["covariance"] = [[*x, xz], [*y, yz], [xz, yz, zz]]
    return entry


def _beacon(name: str, entry: Any) -> Beacon:
    entry = _fields(entry, f"beacon {name}")
    where = f"beacon {name}:"
    _refuse_strays(
        entry, {"x", "y", "z", "z_known", "offset", "covariance", "local_covariance"}, where
    )
    x, y = (_number(entry.get(axis), f"{where} {axis}") for axis in "xy")
    has_z = "z" in entry and str(entry.get("z_known")).lower() != "false"
    z = _number(entry["z"], f"{where} z") if has_z else None
    covariance, vertical = _covariance(entry.get("covariance", [[0, 0], [0, 0]]), where)
    local = (
        _covariance(entry["local_covariance"], where)[0] if "local_covariance" in entry else None
    )
    offset = _number(entry.get("offset", 0), f"{where} offset")
    return Beacon(x, y, z, offset, covariance, local, vertical)


def _covariance(matrix: Any, where: str) -> tuple[Triple, Triple | None]:
    """xx, xy and yy; and xz, yz and zz if it has them."""
    try:
        rows = [[_number(value, "") for value in row] for row in matrix]
        (xx, xy, *_), (_, yy, *_), *vertical = rows
        square = len(rows) < 4 and all(len(row) == len(rows) for row in rows)
        if not square or min(xx, yy, rows[-1][-1]) < 0 or xy * xy > xx * yy * (1 + 1e-6):
            raise ValueError
    except (TypeError, ValueError):
        raise InputError(f"{where} covariance must be a 2 x 2 or 3 x 3 covariance matrix") from None
    return (xx, xy, yy), (rows[2][0], rows[2][1], rows[2][2]) if vertical else None


def _mapping(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a YAML mapping; is the file truncated?")
    return value


def _fields(value: Any, what: str) -> dict[str, Any]:
    return {key.lower(): item for key, item in _mapping(value, what).items()}


def _numbers(document: dict[str, Any], section: str, kind: Any) -> dict[str, float]:
    given, names = _fields(document.get(section, {}), section), [f.name for f in fields(kind)]
    _refuse_strays(given, {*names, "scale_ratio"}, f"{section}:")
    return {name: _number(given[name], name) for name in names if name in given}


def _refuse_strays(given: dict[str, Any], known: set[str], where: str) -> None:
    """Within braces, YAML reads `x: 1,5` as an x of 1 and a field named 5."""
    if strays := given.keys() - known:
        raise InputError(f"{where} there is no field {min(strays)!r}; are there decimal commas?")


def _number(value: Any, what: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must be a finite number, not {value!r}")
