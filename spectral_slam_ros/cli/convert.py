"""Write any log as a rosbag2."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from spectral_slam_ros.cli.options import add_log, settings_from
from spectral_slam_ros.formats.source_settings import SourceSettings


def configure(parser: ArgumentParser) -> None:
    add_log(parser)
    parser.add_argument("bag", type=Path, metavar="BAG", help="the folder to create")


def run(options: Namespace) -> None:
    from spectral_slam_ros.cli.progress import progress_bar
    from spectral_slam_ros.formats.logs import read_log, read_truth
    from spectral_slam_ros.formats.rosbag_writer import write_bag

    log = read_log(options.log, settings_from(options, SourceSettings))
    truth = read_truth(options.log)
    with progress_bar("writing", unit=" messages") as bar:
        write_bag(options.bag, log, truth, bar.update)
    print(f"{len(log.odometry)} poses and {len(log.ranges)} ranges written to {options.bag}")
