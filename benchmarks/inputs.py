"""Inputs in every format, from worlds that no default was chosen on."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from spectral_slam_ros import (
    LearnSettings,
    World,
    learn,
    plan,
    save_map,
    save_model,
    save_policy,
    simulate,
    solve,
)
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.formats.bag_writer import write_bag
from spectral_slam_ros.sim.arena import explored
from spectral_slam_ros.sim.arena_settings import ArenaSettings
from spectral_slam_ros.sim.flights import Flight, fly
from spectral_slam_ros.sim.systems import driven_pendulum, reduced_rank_hmm
from spectral_slam_ros.slam.data.log import Truth
from tools.samples import write_csv_log, write_plaza, write_pomdp, write_pyfg, write_table

SITE = World(size=55, beacons=7, speed=1.3, range_rate=6, range_noise=0.2, turn_noise=0.006)
HANGAR = Flight(size=20, speed=1.4, highest=5, beacons=7, beacon_heights=(0.5, 6), range_rate=25)
ROOM = ArenaSettings(40, 52, (12, 30, 8, 4, 28, 16, 5, 10))


def write_inputs(folder: Path, size: int, seed: int) -> None:
    """3,000 poses or steps for each unit of `size`, and a maze of about 25 states for each."""
    steps = 3000 * size
    log = simulate(replace(SITE, duration=steps / SITE.odometry_rate), seed)[0]
    write_csv_log(folder / "tables", log)
    write_pyfg(folder / "log.pyfg", log)
    write_plaza(folder / "log.mat", replace(log, ids=tuple(map(str, range(SITE.beacons)))))
    write_bag(folder / "bag", log, Truth())
    for target in (["ros1.bag"], ["mcap", "--dst-storage", "mcap"]):
        convert = [sys.executable, "-m", "rosbags.convert", "--src", "bag", "--dst", *target]
        subprocess.run(convert, cwd=folder, check=True)
    save_map(folder / "site.yaml", solve(log).map)
    for name, flight in (("drone", replace(HANGAR, odometry=True)), ("walk", HANGAR)):
        flown = fly(replace(flight, duration=steps / 20), seed)[0]
        write_csv_log(folder / name, flown)
        write_bag(folder / f"{name}_bag", flown, Truth())

    swing, drive = driven_pendulum(steps, seed, 6.0, 2, 0.7), explored(ROOM, steps, seed)
    for name, part in (("swing.csv", swing), ("short.csv", swing[: steps // 6])):
        x, y = part.observations.T
        write_table(folder / name, "action,x,y,reward", part.actions[:, 0], x, y, y)
    np.savez(folder / "symbols.npz", observations=reduced_rank_hmm(steps, seed).observations)
    arrays = {name: getattr(drive, name) for name in ("observations", "actions", "rewards")}
    np.savez(folder / "camera.npz", **arrays)
    save_model(folder / "feature.npz", learn(swing, LearnSettings("feature")))
    save_policy(folder / "policy.npz", plan(learn(drive)))
    write_pomdp(folder / "maze.pomdp", *maze(round(5 * size**0.5), seed))


def maze(side: int, seed: int) -> tuple[Array, Array, Array]:
    """A slippery grid with a noisy colour sensor. Its last cell pays, and leads anywhere."""
    count, (x, y) = side**2, np.divmod(np.arange(side**2), side)
    steps = ((1, 0), (-1, 0), (0, 1), (0, -1))
    ends = [np.clip(x + dx, 0, side - 1) * side + np.clip(y + dy, 0, side - 1) for dx, dy in steps]
    intended = np.eye(count)[ends]
    moves = 0.8 * intended + 0.2 * intended.mean(axis=0)
    moves[:, -1] = 1 / count
    colours = np.eye(4)[np.random.default_rng(seed).integers(4, size=count)]
    return moves, np.tile(0.8 * colours + 0.05, (4, 1, 1)), np.tile(np.eye(count)[-1], (4, 1))
