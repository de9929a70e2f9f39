"""Three robots in a saved map for a day of driving, docks, shoves, blocked beacons and restarts"""

import gc
import os
import resource
from argparse import Namespace
from collections.abc import Iterator
from multiprocessing import Pool
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from benchmarks.common import header, row
from spectral_slam_ros import SlamSettings, save_map
from spectral_slam_ros.formats.map_settings import MapSettings
from spectral_slam_ros.nodes.slam_session import Session
from spectral_slam_ros.slam.online.jobs import Solve
from tools.warehouse import BEACONS, PERIOD, Robot, Step, site_map

HOURS = 24
FLEET = [
    Robot(seed=1),
    Robot(seed=2, tags={"": 0.3 - 0.1j}, wheel_scale=1.03, gyro_bias=-0.004),
    Robot(seed=3, tags={"": -0.2 + 0j}, wheel_scale=0.98, range_delay=0.2),
]


def run(options: Namespace, hours: float = HOURS) -> None:
    header(
        "Robot", "Restarts", "Localized", "Longest time over 0.5 m off, s", "RMSE, m",
        "Peak memory after a quarter, MB", "At the end", "Processor seconds",
    )  # fmt: skip
    with TemporaryDirectory() as home, Pool(maxtasksperchild=1) as pool:
        save_map(Path(home, "site.yaml"), site_map(Robot(99, tags={"": 0.2j}, wheel_scale=1.02)))
        for cells in pool.starmap(work, [(k, home, hours) for k in range(len(FLEET))], 1):
            row(*cells)


def shift(robot: Robot, rng: np.random.Generator) -> Iterator[Step | None]:
    """For ever. None is a restart of the node."""
    while True:
        robot.blocked = {}
        if rng.random() < 0.2:
            robot.blocked = {str(name): rng.uniform(0.3, 2) for name in rng.choice([*BEACONS], 3)}
        yield from robot.drive(rng.uniform(30, 180), rng.uniform(0.5, 1.5))
        yield from robot.park(rng.uniform(3, 20))
        if (event := rng.random()) < 0.1:
            yield from robot.shove(rng.choice([-0.5, 0.5]))
        elif event < 0.2:
            yield from robot.spin_wheels(3)
        elif event < 0.35:  # at the dock
            robot.blocked = {}
            yield from robot.turn(rng.uniform(0, 6))
            yield from robot.park(rng.uniform(60, 1200))
            if event < 0.25:
                if event < 0.225:
                    robot.reboot()
                yield None
        yield from robot.park(rng.uniform(3, 20))


def work(number: int, home: str, hours: float) -> list[object]:
    """Through the node's session, with each job done inline and no messages."""
    os.environ["ROS_HOME"], robot, started = home, FLEET[number], process_time()
    files = MapSettings("localization", f"{home}/site.yaml")
    session, steps = Session(f"robot{number}", files, SlamSettings()), round(hours * 3600 / PERIOD)
    restarts = localized = off_for = longest = 0
    squares, memory = 0.0, []
    for count, step in zip(
        range(1, steps + 1), shift(robot, np.random.default_rng(number)), strict=False
    ):
        if count % (steps // 4) == 0:
            memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
        if step is None:
            session, restarts = Session(f"robot{number}", files, SlamSettings()), restarts + 1
            continue
        tracker = session.tracker
        for reading in step.ranges:
            tracker.add_range(*reading)
        session.add_odometry(step.stamp, *step.odometry)
        if job := tracker.job():
            tracker.adopt(job())
            if isinstance(job, Solve):
                gc.collect()  # as the node's worker does
        if count % 2:
            session.save_pose()
        error = abs(tracker.belief.xy - step.xy) if tracker.localized else 0.0
        localized, squares = localized + tracker.localized, squares + error**2
        off_for = (off_for + 1) * (error > 0.5)
        longest = max(longest, off_for)
    return [
        number + 1, restarts, f"{localized / steps:.2%}", f"{longest * PERIOD:.1f}",
        (squares / localized) ** 0.5, memory[0], memory[-1], round(process_time() - started),
    ]  # fmt: skip
