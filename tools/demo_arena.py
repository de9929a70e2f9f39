"""Explore the arena, learn from pixels, plan, and drive to the goal, all through the real nodes."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from std_msgs.msg import Float64
from std_srvs.srv import SetBool

from spectral_slam_ros import load_model, plan
from spectral_slam_ros.cli.progress import ProgressBar
from spectral_slam_ros.formats.files import write_bytes
from spectral_slam_ros.plots.state_space import state_space
from tools.harness import Harness, harness

LIMIT = 100  # steps to reach the goal


def status(ros: Harness, name: str) -> dict[str, str]:
    return ros.statuses().get(name, {"message": ""})


def explore_and_learn(ros: Harness, steps: int, model_file: Path, seed: int = 0) -> None:
    """Leaves the planner disabled, with a policy from all the steps."""
    ros.start("arena", lockstep=True, seed=seed)
    ros.start("psr_learner", model_file=model_file, first_lesson=0)
    ros.start("planner", explore=True, explore_steps=steps, seed=seed)
    ros.wait(lambda: status(ros, "psr_learner: inputs")["message"] == "cmd_vel is silent")
    ros.call("/planner/enable", SetBool, data=True)
    with ProgressBar("exploring", total=steps, unit=" steps") as bar:
        while bar.n < steps:
            ros.wait(lambda: int(status(ros, "planner: driver").get("explored", 0)) > bar.n)
            bar.update(int(status(ros, "planner: driver")["explored"]) - bar.n)
    ros.call("/planner/enable", SetBool, data=False)
    print(ros.call("/psr_learner/learn").message)
    ros.wait(lambda: "value" in status(ros, "planner: model"), 120)


def drive(ros: Harness, trials: int) -> Any:
    """The steps to the goal from random poses; infinite where it is not reached in time."""
    rewards, lengths = ros.record("/reward", Float64), []
    ros.pause(1)
    while len(lengths) < trials:
        rewards.clear()
        ros.call("/arena/scatter")
        ros.wait(lambda: rewards)
        if rewards.pop().data > 0:  # it was put down at the goal
            continue
        ros.call("/planner/enable", SetBool, data=True)
        ros.wait(lambda: len(rewards) > LIMIT or any(reward.data > 0 for reward in rewards))
        ros.call("/planner/enable", SetBool, data=False)
        ros.pause(0.05)
        lengths.append(next((n for n, r in enumerate(rewards[:LIMIT], 1) if r.data > 0), np.inf))
    return np.array(lengths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("out/arena") / time.strftime("%Y%m%d-%H%M%S")
    )
    options = parser.parse_args()
    with harness() as ros:
        slam = ros.start("range_slam", use_sim_time=True, map_file_name=options.output / "map.yaml")
        explore_and_learn(ros, options.steps, options.output / "model.npz")
        lengths = drive(ros, options.trials)
        mapped = status(ros, "range_slam: tracker").get("beacons", 0)
        ros.stop(slam)
    reached = lengths[np.isfinite(lengths)]
    policy = plan(load_model(options.output / "model.npz"))
    write_bytes(options.output / "state_space.png", state_space(policy.model, policy=policy))
    print(
        f"reached the goal in {len(reached)} of {len(lengths)} trials, "
        f"in {reached.mean():.1f} steps on average"
    )
    print(
        f"range_slam mapped {mapped} beacons; the model, "
        f"the map and a picture are in {options.output}"
    )


if __name__ == "__main__":
    main()
