"""Find the best path and map from a whole log."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from time import perf_counter

from spectral_slam_ros.cli.options import add_log, add_output, add_settings, settings_from
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.slam.settings import SlamSettings


def configure(parser: ArgumentParser) -> None:
    add_output(parser)
    parser.add_argument(
        "--beacons", type=Path, metavar="CSV", help="surveyed beacons: beacon,x,y and optionally z"
    )
    parser.add_argument("--no-refine", action="store_true", help="give the spectral answer")
    add_settings(parser, "the robot and the site", SlamSettings)
    add_log(parser)


def run(options: Namespace) -> None:
    from spectral_slam_ros.cli.output import finish
    from spectral_slam_ros.cli.progress import Stages
    from spectral_slam_ros.formats.logs import read_log, read_truth
    from spectral_slam_ros.formats.survey import read_survey
    from spectral_slam_ros.slam.solver import solve

    settings = settings_from(options, SlamSettings)
    survey = read_survey(options.beacons) if options.beacons else None
    with Stages() as stage:
        log = read_log(options.log, settings_from(options, SourceSettings))
        truth = read_truth(options.log)
        started = perf_counter()
        solution = solve(log, settings, survey, not options.no_refine, stage)
    finish(options.output, solution, log, truth, perf_counter() - started)
