"""One entry point for every kind of log."""

from pathlib import Path

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats import plaza, pyfg
from spectral_slam_ros.formats.bag_recovery import STORAGE, storage_files
from spectral_slam_ros.formats.files import blaming
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.slam.data.log import RangeLog, Truth

TABLES = ".csv", ".tsv", ".txt", ".dat"


def read_log(source: str | Path, settings: SourceSettings | None = None) -> RangeLog:
    """Odometry and ranges from a bag, a Plaza file or name, a pyfg file, or one table or several.

    `settings` says where they are in a bag or a table, and whose. Raises `InputError`.
    """
    path, settings = _locate(source), settings or SourceSettings()
    with blaming(path):
        if is_bag(path):
            from spectral_slam_ros.formats import bag_log

            log = bag_log.read_log(path, settings)
        elif is_tabular(path):
            from spectral_slam_ros.formats import csv_log

            log = csv_log.read_log(path, settings)
        else:
            log = _single_file(path, settings)[0]
        if not len(log.ranges):
            causes = "".join(f"; {count} dropped: {cause}" for cause, count in log.dropped.items())
            raise InputError(f"it holds no usable range{causes}")
        if settings.odometry == "required" and not len(log.odometry):
            raise InputError("it holds no odometry")
    return log.without_odometry() if settings.odometry == "none" else log


def read_truth(source: str | Path, settings: SourceSettings | None = None) -> Truth:
    """The true path and beacons that a log carries; empty if it has none."""
    path = _locate(source)
    with blaming(path):
        if is_bag(path):
            from spectral_slam_ros.formats import bag_log

            return bag_log.read_truth(path)
        if is_tabular(path):
            from spectral_slam_ros.formats import csv_log

            return csv_log.read_truth(path) if path.is_dir() else Truth()
        return _single_file(path, settings or SourceSettings())[1]


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in (".bag", *STORAGE)
    unfinished = storage_files(path) and not (path / "ranges.csv").exists()
    return (path / "metadata.yaml").exists() or bool(unfinished)


def is_tabular(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in TABLES


def _single_file(path: Path, settings: SourceSettings) -> tuple[RangeLog, Truth]:
    if path.suffix.lower() == ".pyfg":
        return pyfg.read(path, settings.tag)
    if settings.tag:
        raise InputError(f"tag is {settings.tag}, but a Plaza log has one tag alone")
    return plaza.read(path)


def _locate(source: str | Path) -> Path:
    path, name = Path(source).expanduser(), str(source).lower()
    # `solve plaza1 -o plaza1` leaves a folder of that name, which is no log.
    if name in plaza.NAMES and not (is_bag(path) or (path / "ranges.csv").exists()):
        return plaza.locate(name)
    with blaming(path):
        if path.stat().st_size == 0 and path.is_file():
            raise InputError("the file is empty")
        if not (is_bag(path) or is_tabular(path) or path.suffix.lower() in (".mat", ".pyfg")):
            raise InputError(
                "not a log; give a rosbag, a .mat or .pyfg file, a table of ranges "
                f"({', '.join(TABLES)}), or the folder of ranges.csv"
            )
    return path
