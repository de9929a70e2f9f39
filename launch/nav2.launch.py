"""Nav2, with range_slam in place of AMCL. It also takes the arguments of slam.launch.xml."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_path
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch_ros.actions import Node, PushRosNamespace

from launch import Action, LaunchContext, LaunchDescription

ARGUMENTS = {
    "map_file_name": (None, "The saved map of the beacons"),
    "map": ("", "An occupancy grid's YAML in the same frame, if there is one"),
    "nav2_params_file": ("", "Nav2's parameters; if empty, those of nav2_bringup"),
    "mode": ("localization", "mapping or localization"),
    "odometry": ("required", "Nav2 cannot do without"),
    "namespace": ("", "The robot's namespace, which also gets its own TF"),
    "use_sim_time": ("false", "Take the time from /clock"),
}


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=bring_up)])


def bring_up(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    own, nav2 = map(get_package_share_path, ("spectral_slam_ros", "nav2_bringup"))
    base = Path(given["nav2_params_file"] or nav2 / "params/nav2_params.yaml").expanduser()
    parameters = merged(*(yaml.safe_load(p.read_text()) for p in (base, own / "config/nav2.yaml")))
    if not given["map"]:
        parameters = merged(
            parameters, yaml.safe_load((own / "config/nav2_no_grid.yaml").read_text())
        )
        costmap = parameters["global_costmap"]["global_costmap"]["ros__parameters"]
        costmap["plugins"] = [
            name
            for name in costmap.get("plugins", ["obstacle_layer", "inflation_layer"])
            if "StaticLayer" not in costmap.get(name, {}).get("plugin", "")
        ]
    scratch = TemporaryDirectory(prefix="nav2-")
    context.extend_globals({"nav2_scratch": scratch})  # it lasts as long as the launch
    params_file = Path(scratch.name, "params.yaml")
    params_file.write_text(yaml.safe_dump(parameters))

    navigation = [include(nav2 / "launch/navigation_launch.py", params_file=str(params_file))]
    if given["map"]:
        navigation += grid_server(given["map"], given["use_sim_time"].lower() == "true")
    return [
        GroupAction([include(own / "launch/slam.launch.xml")]),
        GroupAction([PushRosNamespace(given["namespace"]), *navigation]),
    ]


def grid_server(grid: str, use_sim_time: bool) -> list[Action]:
    """navigation_launch.py has no map_server, and so its lifecycle manager would not start one."""
    clock = {"use_sim_time": use_sim_time}
    return [
        Node(
            package="nav2_map_server",
            executable="map_server",
            name="map_server",
            output="screen",
            parameters=[clock, {"yaml_filename": str(Path(grid).expanduser())}],
        ),
        Node(
            package="nav2_lifecycle_manager",
            executable="lifecycle_manager",
            name="lifecycle_manager_map",
            output="screen",
            parameters=[clock, {"autostart": True, "node_names": ["map_server"]}],
        ),
    ]


def include(path: Path, **arguments: str) -> Action:
    source = AnyLaunchDescriptionSource(str(path))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())


def merged(base: Any, overlay: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overlay, dict)):
        return overlay
    return base | {key: merged(base.get(key), value) for key, value in overlay.items()}
