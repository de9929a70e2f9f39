"""Replay a log through the live tracker: each pose uses the past alone."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from time import perf_counter

from spectral_slam_ros.cli.inputs import add_log, log_from
from spectral_slam_ros.cli.options import add_output, add_settings, settings_from
from spectral_slam_ros.formats.map_settings import MapSettings
from spectral_slam_ros.slam.data.settings import SlamSettings


def configure(parser: ArgumentParser) -> None:
    add_output(parser, "DIR", "gets trajectory.tum, map.yaml, summary.json and report.png")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--map", type=Path, metavar="MAP", help="localize in a saved map")
    start.add_argument("--extend", type=Path, metavar="MAP", help="go on mapping from a saved map")
    start.add_argument("--beacons", type=Path, metavar="CSV", help="map around surveyed beacons")
    add_settings(parser, "the robot and the site", SlamSettings)
    add_log(parser)


def run(options: Namespace) -> None:
    from spectral_slam_ros.cli.output import finish
    from spectral_slam_ros.cli.progress import ProgressBar
    from spectral_slam_ros.formats.map_store import MapStore
    from spectral_slam_ros.formats.survey import read_survey
    from spectral_slam_ros.slam.online.replay import track

    settings, files = settings_from(options, SlamSettings), _map_settings(options)
    known = MapStore(files.map_file_name).load(required=files.localize or bool(options.extend))
    if files.beacons_file and not known.beacons:
        known = read_survey(files.beacons_file)
    log, truth = log_from(options)
    started = perf_counter()
    with ProgressBar("tracking", total=len(log.stamps), unit=" poses") as bar:
        solution = track(log, settings, known, files.localize, bar.update)
    inputs = [files.map_file_name, files.beacons_file]
    finish(options.output, solution, log, truth, perf_counter() - started, settings, inputs)


def _map_settings(options: Namespace) -> MapSettings:
    if saved := options.map or options.extend:
        return MapSettings("localization" if options.map else "mapping", str(saved))
    if options.beacons:
        return MapSettings(beacons_file=str(options.beacons))
    return settings_from(options, MapSettings)
