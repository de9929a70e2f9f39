"""The two kinds of input, LOG and EXPERIENCE: their options, and reading them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from spectral_slam_ros.cli.options import add_params, add_settings, settings_from
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.psr.settings import LearnSettings, RobotSettings

if TYPE_CHECKING:
    from spectral_slam_ros.psr.experience import Experience
    from spectral_slam_ros.psr.robot import Robot
    from spectral_slam_ros.slam.log import RangeLog, Truth


def add_log(parser: ArgumentParser) -> None:
    kinds = "a rosbag, a folder with ranges.csv, a .pyfg or Plaza .mat file, plaza1 or plaza2"
    parser.add_argument("log", metavar="LOG", help=kinds)
    add_params(parser)
    parser.add_argument(
        "--driver", metavar="NAME", help="a preset from config/drivers, such as marvelmind"
    )
    add_settings(parser, "reading a bag", SourceSettings)


def log_from(options: Namespace) -> "tuple[RangeLog, Truth]":
    from spectral_slam_ros.formats.logs import read_log, read_truth

    return read_log(options.log, settings_from(options, SourceSettings)), read_truth(options.log)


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
