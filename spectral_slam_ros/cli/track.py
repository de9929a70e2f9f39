"""Replay a log through the live tracker: each pose uses the past alone."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from time import perf_counter

from spectral_slam_ros.cli.options import add_log, add_output, add_settings, settings_from
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.slam.settings import SlamSettings


def configure(parser: ArgumentParser) -> None:
    add_output(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--map", type=Path, metavar="MAP", help="localize in a saved map")
    start.add_argument("--extend", type=Path, metavar="MAP", help="go on mapping from a saved map")
    start.add_argument("--beacons", type=Path, metavar="CSV", help="map around surveyed beacons")
    add_settings(parser, "the robot and the site", SlamSettings)
    add_log(parser)


def run(options: Namespace) -> None:
    from spectral_slam_ros.cli.output import finish
    from spectral_slam_ros.cli.progress import progress_bar
    from spectral_slam_ros.formats.logs import read_log, read_truth
    from spectral_slam_ros.formats.map_yaml import load_map
    from spectral_slam_ros.formats.survey import read_survey
    from spectral_slam_ros.slam.replay import track

    settings = settings_from(options, SlamSettings)
    saved = options.map or options.extend
    known = load_map(saved) if saved else read_survey(options.beacons) if options.beacons else None
    log = read_log(options.log, settings_from(options, SourceSettings))
    truth = read_truth(options.log)
    started = perf_counter()
    with progress_bar("tracking", total=len(log.odometry), unit=" poses") as bar:
        solution = track(log, settings, known, bool(options.map), bar.update)
    finish(options.output, solution, log, truth, perf_counter() - started)
