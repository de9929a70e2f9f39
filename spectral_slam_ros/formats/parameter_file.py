"""ROS parameter files and driver presets, so that the commands take the node's configuration."""

import logging
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming, read_text
from spectral_slam_ros.settings import Settings, misspellings, scalar_type


def read_parameters(path: Path, group: type[Settings]) -> dict[str, Any]:
    """The values that a file gives to a group of settings. Other parameters are ignored."""
    kinds = {entry.name: scalar_type(entry) for entry in fields(group)}
    with blaming(path):
        given = _parameters(yaml.compose(read_text(path), yaml.BaseLoader))
        if not given:
            raise InputError("not a ROS parameter file: it has no ros__parameters")
        for remark in misspellings(given, group):
            logging.getLogger(__name__).warning("%s: %s", path, remark)
        return {name: _typed(name, given[name], kinds[name]) for name in given.keys() & kinds}


def driver_preset(name: str) -> Path:
    """A file of config/drivers, in a checkout or wherever pip or colcon put it."""
    places = ("share/spectral_slam_ros/config/drivers", "config/drivers")
    folders = (root / place for root in Path(__file__).parents for place in places)
    presets = {path.stem: path for path in next(filter(Path.is_dir, folders)).glob("*.yaml")}
    if name.lower() not in presets:
        raise InputError(
            f"there is no preset {name!r}; the drivers are {', '.join(sorted(presets))}"
        )
    return presets[name.lower()]


def _parameters(node: yaml.Node | None) -> dict[str, Any]:
    """From YAML's own tree, since ROS merges blocks of one name where a loader keeps the last."""
    found: dict[Any, Any] = {}
    for key, child in node.value if isinstance(node, yaml.MappingNode) else ():
        if key.value == "ros__parameters" and isinstance(child, yaml.MappingNode):
            found |= yaml.BaseLoader("").construct_mapping(child, deep=True)
        else:
            found |= _parameters(child)
    return found


def _typed(name: str, value: Any, kind: Any) -> Any:
    if isinstance(value, list):
        return [_typed(name, item, kind) for item in value]
    try:
        return {"true": True, "false": False}[str(value).lower()] if kind is bool else kind(value)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{name} must be of type {kind.__name__}, not {value!r}") from None
