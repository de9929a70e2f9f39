"""Write any log as a rosbag2."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from spectral_slam_ros.cli.inputs import add_log, log_from


def configure(parser: ArgumentParser) -> None:
    add_log(parser)
    parser.add_argument("bag", type=Path, metavar="BAG", help="the folder to create")


def run(options: Namespace) -> None:
    from spectral_slam_ros.cli.progress import ProgressBar
    from spectral_slam_ros.formats.bag_writer import write_bag

    log, truth = log_from(options)
    with ProgressBar("writing", unit=" messages") as bar:
        write_bag(options.bag, log, truth, bar.update)
    print(f"{len(log.odometry)} poses and {len(log.ranges)} ranges written to {options.bag}")
