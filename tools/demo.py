"""Turn a log into a rosbag2, replay it through range_slam, and score what that published."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from spectral_slam_ros import Solution, load_map, read_log, read_truth
from spectral_slam_ros.cli.output import finish
from spectral_slam_ros.cli.progress import ProgressBar
from spectral_slam_ros.formats.bag_writer import write_bag
from spectral_slam_ros.slam.data.settings import SlamSettings
from tools.harness import harness, trajectory


def replay(bag: Path, rate: float) -> tuple[Solution, dict[str, str]]:
    """The node's poses and map, and its count of what it received."""
    with harness() as ros, TemporaryDirectory() as scratch:
        map_file = Path(scratch, "map.yaml")
        poses = ros.record("/range_slam/pose", PoseWithCovarianceStamped)
        slam = ros.start("range_slam", use_sim_time=True, map_file_name=map_file)
        player = ros.start("log_player", log=bag, rate=rate)
        with ProgressBar("replaying", unit=" poses") as bar:
            while player.poll() is None and slam.poll() is None:
                ros.pause(0.5)
                bar.update(len(poses) - bar.n)
        if ros.stop(slam) or player.returncode or not poses:
            raise SystemExit(
                f"the replay gave no pose: {ros.statuses().get('range_slam: tracker')}"
            )
        z = np.array([message.pose.pose.position.z for message in poses])
        solution = Solution(*trajectory(poses), load_map(map_file), "range_slam node", z=z)
        return solution, ros.statuses()["range_slam: inputs"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", nargs="?", default="plaza1")
    parser.add_argument("--rate", type=float, default=50.0)
    parser.add_argument("-o", "--output", type=Path, default=Path("out/demo"))
    options = parser.parse_args()

    log, truth = read_log(options.log), read_truth(options.log)
    bag = options.output / f"{Path(options.log).stem}_bag"
    if not bag.exists():
        write_bag(bag, log, truth)
    print(f"Replaying {bag} through range_slam at {options.rate:g} times real time.")
    started = time.monotonic()
    solution, inputs = replay(bag, options.rate)
    received = {name: int(inputs[name]) for name in ("odometry", "ranges")}
    print(
        f"the node received {received['odometry']} of {len(log.odometry)} poses and "
        f"{received['ranges']} of {len(log.ranges)} ranges"
    )
    seconds = time.monotonic() - started
    finish(options.output, solution, log, truth, seconds, SlamSettings(), received=received)


if __name__ == "__main__":
    main()
