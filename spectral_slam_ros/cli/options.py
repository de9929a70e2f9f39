"""Command-line options that derive from the settings."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.psr.settings import LearnSettings, RobotSettings
from spectral_slam_ros.settings import Settings, describe, is_list, scalar_type

if TYPE_CHECKING:
    from spectral_slam_ros.psr.experience import Experience
    from spectral_slam_ros.psr.robot import Robot

Group = TypeVar("Group", bound=Settings)


def add_log(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log",
        metavar="LOG",
        help="a rosbag, a folder with ranges.csv, a .pyfg or Plaza .mat file, plaza1 or plaza2",
    )
    parser.add_argument(
        "--params", type=Path, metavar="YAML", help="the node's parameter file; options overrule it"
    )
    parser.add_argument(
        "--driver", metavar="NAME", help="a preset from config/drivers, such as marvelmind"
    )
    add_settings(parser, "reading a bag", SourceSettings)


def add_experience(parser: ArgumentParser) -> None:
    parser.add_argument(
        "experience", type=Path, metavar="EXPERIENCE", help="an .npz, a table or a rosbag"
    )
    parser.add_argument(
        "--params", type=Path, metavar="YAML", help="the node's parameter file; options overrule it"
    )
    add_settings(parser, "reading a bag", RobotSettings)


def recording_from(
    options: Namespace, size: int = LearnSettings.image_size
) -> "tuple[Experience, Robot | None]":
    from spectral_slam_ros.formats.experiences import read_recording

    return read_recording(options.experience, settings_from(options, RobotSettings), size)


def add_plot(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("--plot", type=Path, metavar="PNG", help=f"draw {what}")


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR",
        help="gets trajectory.tum, map.yaml, summary.json and report.png",
    )  # fmt: skip


def add_settings(parser: ArgumentParser, title: str, group: type[Settings]) -> None:
    section = parser.add_argument_group(title)
    for entry in fields(group):
        default = (
            " ".join(map(str, entry.default)) if isinstance(entry.default, tuple) else entry.default
        )
        form: dict[str, Any] = {"action": BooleanOptionalAction}
        if entry.type is not bool:
            form = {"type": scalar_type(entry), "nargs": "+" if is_list(entry) else None}
            form["metavar"] = entry.name.rpartition("_")[2].upper()
        meaning = describe(entry) + (f". Default: {default}" if default != "" else "")
        section.add_argument(
            "--" + entry.name.replace("_", "-"), default=SUPPRESS, help=meaning, **form
        )


def settings_from(options: Namespace, group: type[Group]) -> Group:
    """The defaults, overruled by the driver preset, then the parameter file, then the options."""
    from spectral_slam_ros.formats.parameter_file import driver_preset, read_parameters

    values, driver = {}, getattr(options, "driver", None)
    for path in filter(None, [driver and driver_preset(driver), getattr(options, "params", None)]):
        values.update(read_parameters(path, group))
    values.update(
        {
            entry.name: getattr(options, entry.name)
            for entry in fields(group)
            if entry.name in options
        }
    )
    return group(**values)
