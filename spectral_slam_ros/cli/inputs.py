"""The two kinds of input, LOG and EXPERIENCE: their options, and reading them."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from spectral_slam_ros.cli.options import add_params, add_settings, option_of, settings_from
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.psr.settings import LearnSettings, RobotSettings

if TYPE_CHECKING:
    from spectral_slam_ros.psr.experience import Experience
    from spectral_slam_ros.psr.robot import Robot
    from spectral_slam_ros.slam.data.log import RangeLog, Truth

FOR_ANY_LOG = "tag", "odometry"
FOR_TABLES = "time_field", "id_field", "range_field", "tag_field", "range_unit"


def add_log(parser: ArgumentParser) -> None:
    kinds = "a rosbag, a table or folder of tables, a .pyfg or Plaza .mat file, plaza1 or plaza2"
    parser.add_argument("log", metavar="LOG", help=kinds)
    add_params(parser)
    parser.add_argument(
        "--driver", metavar="NAME", help="a preset from config/drivers, such as marvelmind"
    )
    add_settings(parser, "reading a bag or a table", SourceSettings)


def log_from(options: Namespace) -> "tuple[RangeLog, Truth]":
    from spectral_slam_ros.formats.logs import is_bag, is_tabular, read_log, read_truth

    settings, path = settings_from(options, SourceSettings), Path(options.log).expanduser()
    for entry in fields(SourceSettings):
        applies = entry.name in FOR_ANY_LOG or (entry.name in FOR_TABLES and is_tabular(path))
        if entry.name in options and not (applies or is_bag(path)):
            raise InputError(f"{option_of(entry)} is for bags, and {options.log} is none")
    return read_log(options.log, settings), read_truth(options.log, settings)


def add_experience(parser: ArgumentParser) -> None:
    kinds = "an .npz, a table or a rosbag"
    parser.add_argument("experience", type=Path, metavar="EXPERIENCE", help=kinds)
    add_params(parser)
    add_settings(parser, "reading a bag", RobotSettings)


def recording_from(
    options: Namespace, image_size: int = LearnSettings.image_size
) -> "tuple[Experience, Robot | None]":
    from spectral_slam_ros.formats.experiences import read_recording

    return read_recording(options.experience, settings_from(options, RobotSettings), image_size)
