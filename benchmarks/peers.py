"""One peer's work on the files of `inputs`. It prints the seconds, without any set-up."""

import sys
from pathlib import Path

import spectral_slam_ros as api
from benchmarks.common import timed
from benchmarks.inputs import SITE


def gtsam(method: str) -> float:
    from benchmarks.gtsam_peer import Sigmas, batch, incremental

    log = api.read_log("tables")
    sigmas = Sigmas(SITE.step_noise, SITE.turn_noise, SITE.range_noise)
    estimate = batch if method == "batch" else incremental
    return estimate(log, sigmas).optimizer_seconds


def sarsop() -> float:
    """Until its lower bound is within 1% of ours."""
    from benchmarks.planning import sarsop_progress

    goal = 0.99 * api.plan(api.read_pomdp("maze.pomdp")).value()
    times = [seconds for seconds, lower, _ in sarsop_progress(Path("maze.pomdp")) if lower >= goal]
    return min(times, default=float("inf"))


def nfoursid() -> float:
    from benchmarks.model_peers import n4sid

    experience = api.read_experience("short.csv")  # on the long one, it takes over 14 GB
    return timed(lambda: n4sid(experience))[1]


def hmmlearn() -> float:
    from hmmlearn.hmm import CategoricalHMM

    symbols = api.read_experience("symbols.npz").observations[:, None]
    return timed(lambda: CategoricalHMM(4, n_iter=100, random_state=0).fit(symbols))[1]


def fitted_q() -> float:
    from benchmarks.arena_peers import fitted_q

    experience = api.read_experience("camera.npz")
    return timed(lambda: fitted_q(experience))[1]


def pandas(*files: str) -> float:
    from pandas import read_csv

    return timed(lambda: [read_csv(file) for file in files], 3)[1]


def rosbags(bag: str) -> float:
    """Decoding the same two topics, and no more."""
    from rosbags.highlevel import AnyReader

    def decode() -> None:
        with AnyReader([Path(bag)]) as reader:
            chosen = [c for c in reader.connections if c.topic in ("/odom", "/ranges")]
            for connection, _, data in reader.messages(chosen):
                reader.deserialize(data, connection.msgtype)

    return timed(decode, 3)[1]


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
