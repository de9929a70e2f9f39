"""One entry point for every kind of log."""

from pathlib import Path

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats import csv_log, plaza, pyfg
from spectral_slam_ros.formats.files import blaming
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.slam.data.log import RangeLog, Truth

SINGLE_FILES = {".mat": plaza.read, ".pyfg": pyfg.read}
BAG_FILES = (".bag", ".db3", ".mcap")


def read_log(source: str | Path, settings: SourceSettings | None = None) -> RangeLog:
    """Odometry and ranges from a bag, a Plaza file or name, a pyfg file or a folder of tables.

    `settings` says where they are in a bag. Raises `InputError`.
    """
    path = _locate(source)
    with blaming(path):
        if is_bag(path):
            from spectral_slam_ros.formats import bag_log

            log = bag_log.read_log(path, settings or SourceSettings())
        elif path.is_dir():
            log = csv_log.read_log(path)
        else:
            log = SINGLE_FILES[path.suffix.lower()](path)[0]
        if not len(log.ranges):
            causes = "".join(f"; {count} dropped: {cause}" for cause, count in log.dropped.items())
            raise InputError(f"it holds no usable range{causes}")
    return log


def read_truth(source: str | Path) -> Truth:
    """The true path and beacons that a log carries; empty if it has none."""
    path = _locate(source)
    with blaming(path):
        if is_bag(path):
            from spectral_slam_ros.formats import bag_log

            return bag_log.read_truth(path)
        if path.is_dir():
            return csv_log.read_truth(path)
        return SINGLE_FILES[path.suffix.lower()](path)[1]


def _locate(source: str | Path) -> Path:
    path, name = Path(source).expanduser(), str(source).lower()
    # `solve plaza1 -o plaza1` leaves a folder of that name, which is no log.
    if name in plaza.NAMES and not (is_bag(path) or (path / "ranges.csv").exists()):
        return plaza.locate(name)
    with blaming(path):
        if path.stat().st_size == 0 and path.is_file():
            raise InputError("the file is empty")
        if not path.is_dir() and path.suffix.lower() not in (*SINGLE_FILES, *BAG_FILES):
            raise InputError(
                "not a log; give a rosbag, a .mat or .pyfg file, or the folder of ranges.csv"
            )
    return path


def is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").exists() if path.is_dir() else path.suffix.lower() in BAG_FILES
