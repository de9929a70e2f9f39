"""The rules of docs/architecture.md, and the files that must agree with the code."""

import ast
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import spectral_slam_ros
from spectral_slam_ros.settings import misspellings
from tools import reference

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "spectral_slam_ros"
LAYERS = {
    "cli": 4,
    "nodes": 4,
    "formats": 3,
    "plots": 3,
    "sim": 3,
    "planning": 2,
    "psr": 1,
    "slam": 1,
    "geometry": 0,
    "linalg": 0,
}
MODULES = sorted(PACKAGE.glob("*/**/*.py"))


def layer(path):
    return path.relative_to(PACKAGE).parts[0]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")


def test_imports_point_down():
    for path in MODULES:
        own = layer(path)
        for top, *rest in imports(path):
            if top == "spectral_slam_ros" and rest and rest[0] in LAYERS.keys() - {own}:
                assert LAYERS[rest[0]] < LAYERS[own], path
            assert own == "nodes" or not (top == "rclpy" or top.endswith("_msgs")), path
            assert top not in ("gtsam", "evo", "pickle"), path


def test_only_formats_touches_files():
    touching = {"open", "read_text", "write_text", "read_bytes", "write_bytes", "savetxt", "mkdir"}
    for path in MODULES:
        calls = (n.func for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.Call))
        names = {call.attr for call in calls if isinstance(call, ast.Attribute)}
        assert layer(path) == "formats" or not names & touching, path


def test_help_imports_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "spectral_slam_ros", "solve", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--no-refine" in result.stdout
    assert "numpy" not in result.stderr


def test_the_public_names_exist():
    assert all(getattr(spectral_slam_ros, name) for name in spectral_slam_ros.__all__)


def test_versions_agree():
    version = spectral_slam_ros.__version__
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == version
    assert f'version="{version}"' in (ROOT / "setup.py").read_text()


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text() == reference.page(), (
        "run: tools/run python -m tools.reference"
    )


def parameters_of(node):
    return {entry.name for group in reference.NODES[node] for entry in fields(group)} | {
        "use_sim_time"
    }


@pytest.mark.parametrize(
    "path", sorted((ROOT / "launch").glob("*.xml")), ids=lambda path: path.name
)
def test_launch_files_set_real_parameters(path):
    tree = ElementTree.parse(path)
    nodes = [n for n in tree.iter("node") if n.get("pkg") == "spectral_slam_ros"]
    included = [path.with_name(n.get("file").rpartition("/")[2]) for n in tree.iter("include")]
    assert (nodes or included) and all(map(Path.exists, included))
    for node in nodes:
        names = {parameter.get("name") for parameter in node.iter("param")} - {None}
        assert names <= parameters_of(node.get("exec"))


def test_parameter_files_set_real_parameters():
    for path in [ROOT / "config/range_slam.yaml", *(ROOT / "config/drivers").iterdir()]:
        assert set(yaml.safe_load(path.read_text())["/**"]["ros__parameters"]) <= parameters_of(
            "range_slam"
        )


def test_the_launch_file_offers_every_driver():
    offered = ElementTree.parse(ROOT / "launch/slam.launch.xml").iterfind("arg[@name='driver']/*")
    presets = {path.stem for path in (ROOT / "config/drivers").iterdir()}
    assert {choice.get("value") for choice in offered} == presets


def test_no_setting_passes_for_a_misspelling_of_another():
    names = {entry.name for group in reference.GROUPS for entry in fields(group)}
    assert not [remark for group in reference.GROUPS for remark in misspellings(names, group)]


def test_package_xml_names_every_import():
    keys = {"PIL": "python3-pil", "rosbags": "python3-rosbags-pip"}
    declared = {entry.text for entry in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    used = {top for path in PACKAGE.rglob("*.py") for top, *_ in imports(path)}
    for name in used - sys.stdlib_module_names - {"spectral_slam_ros"}:
        assert declared & {name, f"python3-{name}", keys.get(name)}, name
