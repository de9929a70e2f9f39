"""One feature or peer through Python, in the folder of `inputs`. It prints the call's seconds.

Each function here does its set-up, and returns the call to be timed.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import spectral_slam_ros as api
from benchmarks.common import timed

Call = Callable[[], Any]


def call(name: str, *arguments: str) -> Call:
    return lambda: getattr(api, name)(*arguments)


def solve(source: str = "tables") -> Call:
    log = api.read_log(source)
    return lambda: api.solve(log)


def track(source: str, map_file: str = "") -> Call:
    log, known = api.read_log(source), api.load_map(map_file) if map_file else None
    return lambda: api.track(log, known=known, localize=bool(known))


def convert() -> Call:
    from spectral_slam_ros.formats.bag_writer import write_bag

    log, truth = api.read_log("tables"), api.read_truth("tables")
    return lambda: write_bag(Path(mkdtemp(dir="."), "bag"), log, truth)


def report() -> Call:
    from spectral_slam_ros.plots.report import report

    log, truth = api.read_log("tables"), api.read_truth("tables")
    solution = api.solve(log)
    return lambda: report(solution, log, truth)


def save_results() -> Call:
    from spectral_slam_ros.formats.results import write_results

    solution = api.solve(api.read_log("tables"))
    return lambda: write_results(Path("out"), solution, {}, b"")


def learn(file: str, kind: str) -> Call:
    experience = api.read_experience(file)
    return lambda: api.learn(experience, api.LearnSettings(kind))


def plan(file: str) -> Call:
    model = api.load_model(file)
    return lambda: api.plan(model)


def save_policy() -> Call:
    policy = api.load_agent("policy.npz").policy
    return lambda: api.save_policy("out.npz", policy)


def act() -> Call:
    agent, run = api.load_agent("policy.npz"), api.read_experience("camera.npz")[:1000]

    def steps() -> None:
        for step in zip(run.actions, run.observations, run.rewards, strict=True):
            agent.observe(*step)
            agent.act()

    return steps


def predict() -> Call:
    model, experience = api.load_model("feature.npz"), api.read_experience("swing.csv")
    return lambda: model.predict(experience)


def value() -> Call:
    experience = api.read_experience("swing.csv")
    return lambda: api.estimate_values(experience)


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    work = globals()[name](*arguments)
    first = timed(work)[1]  # this one may still import
    print(timed(work, 3 if first < 1 else 1)[1] if first < 10 else first)
