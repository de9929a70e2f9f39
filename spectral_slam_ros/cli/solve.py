"""Find the best path and map from a whole log."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from time import perf_counter

from spectral_slam_ros.cli.inputs import add_log, log_from
from spectral_slam_ros.cli.options import add_output, add_settings, settings_from
from spectral_slam_ros.formats.map_settings import MapSettings
from spectral_slam_ros.slam.data.settings import SlamSettings


def configure(parser: ArgumentParser) -> None:
    add_output(parser, "DIR", "gets trajectory.tum, map.yaml, summary.json and report.png")
    parser.add_argument(
        "--beacons", type=Path, metavar="CSV", help="surveyed beacons: beacon,x,y and optionally z"
    )
    parser.add_argument("--no-refine", action="store_true", help="give the spectral answer")
    add_settings(parser, "the robot and the site", SlamSettings)
    add_log(parser)


def run(options: Namespace) -> None:
    from spectral_slam_ros.cli.output import finish
    from spectral_slam_ros.cli.progress import stages
    from spectral_slam_ros.formats.survey import read_survey
    from spectral_slam_ros.slam.solver import solve

    settings = settings_from(options, SlamSettings)
    beacons_file = options.beacons or settings_from(options, MapSettings).beacons_file
    survey = read_survey(beacons_file) if beacons_file else None
    with stages() as stage:
        log, truth = log_from(options)
        started = perf_counter()
        solution = solve(log, settings, survey, not options.no_refine, stage)
    finish(
        options.output,
        solution,
        log,
        truth,
        perf_counter() - started,
        settings,
        [str(beacons_file)],
    )
