"""For each reader: what was written comes back, and damage raises nothing but `InputError`."""

import csv
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
import yaml
from helpers import ids_of, random_pomdp, sampled
from hypothesis import given, settings
from hypothesis import strategies as st

import spectral_slam_ros as api
from spectral_slam_ros import BeaconMap, Experience, InputError, LearnSettings, RangeLog
from spectral_slam_ros.formats.archive import load_policy
from spectral_slam_ros.formats.bag_writer import write_bag
from spectral_slam_ros.formats.parameter_file import read_parameters
from spectral_slam_ros.formats.tum import trajectory_bytes
from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.psr.experience import ARRAYS
from spectral_slam_ros.psr.serialization import to_arrays
from spectral_slam_ros.psr.settings import KINDS
from spectral_slam_ros.sim.arena import random_episodes
from spectral_slam_ros.sim.systems import driven_pendulum, reduced_rank_hmm
from spectral_slam_ros.slam.data.beacon_map import Beacon, Calibration
from spectral_slam_ros.slam.data.log import Truth
from spectral_slam_ros.slam.models.noise import Noise
from tools.samples import write_plaza, write_pomdp, write_pyfg

ODD_IDS = ["007", "no", "0x1A", "$x$", "1e3", "~", "<<", "1,5", "null"]
ids = st.sampled_from(ODD_IDS) | st.text("aZ09_-.,;:|\"'#$%{}\\é信", min_size=1, max_size=6)
numbers, positive, seeds = st.floats(-1e6, 1e6), st.floats(1e-3, 1e3), st.integers(0, 999)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """Makes a new folder for each example."""
    return lambda: tmp_path_factory.mktemp("example")


@st.composite
def logs(draw, names=ids):
    rng, count = np.random.default_rng(draw(seeds)), draw(st.integers(3, 12))
    heard = draw(st.lists(names, min_size=1, max_size=12))
    times, yaw = 1 + np.cumsum(rng.uniform(0.1, 1, count)), rng.uniform(-3, 3, count)
    steps = rng.uniform(0, 1, count - 1) * np.exp(1j * (yaw[:-1] + wrap(np.diff(yaw)) / 2))
    xy = np.append(0, np.cumsum(steps))
    stamps, ranges = rng.choice(times, len(heard)), rng.uniform(1, 99, len(heard))
    return RangeLog.of(stamps, heard, ranges, times, np.column_stack([xy.real, xy.imag, yaw]))


def assert_same(log, original, tolerance=1e-9):
    assert ids_of(log).tolist() == ids_of(original).tolist()
    for name in ("range_times", "ranges", "odometry_times"):
        np.testing.assert_allclose(getattr(log, name), getattr(original, name), tolerance)
    assert abs(wrap(log.odometry - original.odometry)).max() < 1e-9


@dataclass
class Habit:
    """One of the ways in which people and spreadsheets save a table."""

    separator: str
    decimal: str
    case: object
    mark: str
    title: str
    ending: str
    seed: int
    extra: bool

    def save(self, path, columns):
        rng = np.random.default_rng(self.seed)
        count = len(next(iter(columns.values())))
        columns = columns | ({"rssi": [-80.5] * count} if self.extra else {})
        names = rng.permutation(list(columns)).tolist()
        rows = [
            [self._cell(columns[name][row]) for name in names] for row in rng.permutation(count)
        ]
        rows.insert(rng.integers(count + 1), [""] * rng.choice([0, len(names)]))
        with path.open("w", newline="", encoding="utf-8") as file:
            file.write(self.mark + self.title.replace("\n", self.ending))
            writer = csv.writer(file, delimiter=self.separator, lineterminator=self.ending)
            writer.writerows([list(map(self.case, names)), *rows])
        return names

    def _cell(self, value):
        return repr(float(value)).replace(".", self.decimal) if isinstance(value, float) else value


habits = st.builds(
    Habit,
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["", "Hall B, 3 May\n\n", "Run\nby the second robot\n"]),
    st.sampled_from(["\n", "\r\n"]),
    seeds,
    st.booleans(),
)


@given(logs(), habits)
def test_a_log_in_tables(scratch, log, habit):
    folder, (x, y, yaw) = scratch(), log.odometry.T
    ranges = {"time": log.range_times, "beacon": ids_of(log), "range": log.ranges}
    habit.save(folder / f"{habit.case('ranges')}.csv", ranges)
    habit.save(folder / "odometry.csv", {"time": log.odometry_times, "x": x, "y": y, "yaw": yaw})
    assert_same(api.read_log(folder), log, 0)


@given(st.dictionaries(ids, st.tuples(numbers, numbers, numbers), min_size=1), habits)
def test_a_survey(scratch, places, habit):
    path, (x, y, z) = scratch() / "survey.csv", zip(*places.values(), strict=True)
    habit.save(path, {"beacon": list(places), "x": x, "y": y, "z": z})
    assert api.read_survey(path).beacons == {name: Beacon(*at) for name, at in places.items()}


@given(seeds, st.integers(2, 20), st.sampled_from([int, float]), habits)
def test_experience_in_a_table(scratch, seed, count, kind, habit):
    rng, path = np.random.default_rng(seed), scratch() / "run.csv"
    columns = dict(zip(("x", "y", "reward"), rng.normal(size=(3, count)), strict=True))
    columns["action"] = [kind(step % 2) for step in range(count)]
    columns["time"] = [1_700_000_000 * 10**9 + step * 10**8 for step in range(count)]
    seen = [name for name in habit.save(path, columns) if name in ("x", "y", "rssi")]
    found = api.read_experience(path)
    assert (found.columns, found.action_count) == ((*seen, "action"), 2)
    for name in "xy":
        np.testing.assert_array_equal(found.observations[:, seen.index(name)], columns[name])
    np.testing.assert_array_equal(
        [found.actions, found.rewards], [columns["action"], columns["reward"]]
    )


@given(
    seeds, st.sampled_from([(), (3,), (4, 4), (4, 4, 3)]), st.sampled_from([str.lower, str.upper])
)
def test_experience_in_arrays(scratch, seed, shape, case):
    rng, path = np.random.default_rng(seed), scratch() / "run.npz"
    seen, (rewards, chances) = rng.integers(0, 255, (9, *shape), np.uint8), rng.random((2, 9))
    original = Experience.of(seen, rng.integers(3, size=9), rewards, rewards < 0.3, chances)
    np.savez(path, **{case(name): getattr(original, name) for name in ARRAYS})
    np.testing.assert_equal(vars(api.read_experience(path)), vars(original))


@settings(max_examples=10)
@given(logs())
def test_a_bag(scratch, log):
    path = scratch() / "bag"
    truth = Truth(log.odometry_times, log.odometry[:, :2], {name: np.ones(2) for name in log.ids})
    write_bag(path, log, truth)
    assert_same(api.read_log(path), log, 1e-6)
    assert tuple(api.read_truth(path).beacons) == log.ids


@given(logs(st.integers(0, 99).map(str)))
def test_a_plaza_file(scratch, log):
    write_plaza(path := scratch() / "log.mat", log)
    assert_same(api.read_log(path), log)


@given(logs())
def test_a_pyfg_file(scratch, log):
    write_pyfg(path := scratch() / "log.pyfg", log)
    found = api.read_log(path)
    transformed = points(found.odometry) * np.exp(
        1j * log.odometry[0, 2]
    )  # it starts facing along x
    found.odometry[:] = np.column_stack(
        [transformed.real, transformed.imag, found.odometry[:, 2] + log.odometry[0, 2]]
    )
    assert_same(found, log)


sizes = st.tuples(seeds, st.integers(1, 6), st.integers(1, 3), st.integers(1, 4))


@given(sizes)
def test_a_pomdp_file(scratch, size):
    moves, sensors, rewards = random_pomdp(*size)[1]
    write_pomdp(path := scratch() / "model.pomdp", moves, sensors, rewards)
    found = api.read_pomdp(path)
    np.testing.assert_allclose(found.transitions, moves)
    np.testing.assert_allclose(found.emissions, sensors)
    np.testing.assert_allclose(found.model().linear.rewards, rewards)


beacons = st.builds(
    Beacon, numbers, numbers, st.none() | numbers, numbers, st.just((2e-7, 1e-7, 3.0))
)
any_ids = ids | st.text(min_size=1).filter(str.isprintable)
maps = st.builds(
    BeaconMap,
    st.dictionaries(any_ids, beacons, min_size=1, max_size=5),
    st.builds(Calibration, positive, positive, *[numbers] * 4),
    st.none() | st.builds(Noise, *[positive] * 5),
    st.dictionaries(any_ids, any_ids),
    st.dictionaries(any_ids, numbers),
    st.booleans(),
)


@given(maps)
def test_a_map(scratch, beacon_map):
    api.save_map(path := scratch() / "map.yaml", beacon_map)
    assert api.load_map(path) == beacon_map
    assert set(yaml.safe_load(path.read_text("utf-8"))["beacons"]) == set(beacon_map.beacons)


@given(st.lists(st.tuples(st.floats(0, 2e9), numbers, numbers, st.floats(-3, 3)), min_size=1))
def test_a_trajectory(rows):
    table = np.array(rows)
    found = np.loadtxt(
        trajectory_bytes(api.Solution(table[:, 0], table[:, 1:], api.BeaconMap(), "")).splitlines(),
        ndmin=2,
    )
    np.testing.assert_allclose(found[:, :3], table[:, :3], 0, 1e-6)
    np.testing.assert_allclose(2 * np.arctan2(found[:, 6], found[:, 7]), table[:, 3], 0, 1e-8)


@given(ids, st.lists(ids), st.sampled_from(["m", "cm", "mm"]))
def test_a_parameter_file(scratch, tag, topics, unit):
    path, given = (
        scratch() / "params.yaml",
        {"tag": tag, "range_topics": topics, "range_unit": unit},
    )
    blocks = ({"/**": {"ros__parameters": part}} for part in (given, {"other": 1}))
    path.write_text("".join(map(yaml.safe_dump, blocks)))
    assert read_parameters(path, api.SourceSettings) == given


def assert_equal_arrays(one, two):
    assert type(one) is type(two)
    np.testing.assert_equal(to_arrays(one, ""), to_arrays(two, ""))


@cache
def experience_for(kind):
    if kind == "visual":
        return random_episodes(episodes=40)
    return reduced_rank_hmm(300, 0) if kind == "discrete" else driven_pendulum(200, 0)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(seeds, st.integers(0, 4))
def test_a_learned_model(scratch, kind, seed, rank):
    experience = experience_for(kind)
    model = api.learn(experience, LearnSettings(kind, rank, seed=seed))
    api.save_model(path := scratch() / "model.npz", model)
    loaded = api.load_model(path)
    assert_equal_arrays(loaded, model)
    np.testing.assert_allclose(
        loaded.predict(experience, 2), model.predict(experience, 2), 1e-4, 1e-4
    )


@settings(max_examples=10)
@given(sizes)
def test_a_policy(scratch, size):
    policy = api.plan(random_pomdp(*size)[0], api.PlanSettings(time_limit=0.02))
    api.save_policy(path := scratch() / "policy.npz", policy)
    loaded, experience = load_policy(path), sampled(policy.model, 10)
    assert_equal_arrays(loaded, policy)
    np.testing.assert_array_equal(
        loaded.model.predict(experience), policy.model.predict(experience)
    )


READERS = {
    "ranges.csv": lambda path: api.read_log(path.parent),
    "survey.csv": api.read_survey,
    "run.csv": api.read_experience,
    "run.npz": api.read_experience,
    "log.mat": api.read_log,
    "log.pyfg": api.read_log,
    "bag.db3": api.read_log,
    "map.yaml": api.load_map,
    "model.pomdp": api.load_model,
    "policy.npz": api.load_agent,
}


@pytest.fixture(scope="module")
def samples(scratch):
    folder, (model, tables) = scratch(), random_pomdp(0)
    log = RangeLog.of([1, 2, 3], ["1", "2", "3"], [4, 5, 6], [1, 2, 3], np.eye(3))
    (folder / "ranges.csv").write_text("time,beacon,range\n1.5,a,2\n2.5,b,3\n")
    (folder / "survey.csv").write_text("beacon,x,y,z\na,1.5,2,\nb,2.5,3,1\n")
    (folder / "run.csv").write_text("time,episode,action,x,reward\n1,a,0,1.5,0\n2,a,1,2.5,1\n")
    np.savez(folder / "run.npz", observations=np.ones((3, 2)), actions=[0, 1, 0])
    write_plaza(folder / "log.mat", log)
    write_pyfg(folder / "log.pyfg", log)
    write_bag(folder / "bag", log, Truth())
    (folder / "bag/bag.db3").rename(folder / "bag.db3")
    api.save_map(folder / "map.yaml", BeaconMap({"a": Beacon(1, 2)}, noise=Noise(1, 1, 1, 1, 1)))
    write_pomdp(folder / "model.pomdp", *tables)
    api.save_policy(folder / "policy.npz", api.plan(model))
    return folder


@pytest.mark.parametrize("name", READERS)
@given(
    st.floats(0, 1),
    st.sampled_from([0, 1, 9, 10**9]),
    st.sampled_from([b"", *b'\n - , : " 9 e9 \xff'.split(b" ")]),
)
def test_a_damaged_file_is_read_or_named_in_a_refusal(scratch, samples, name, where, cut, added):
    whole, path = (samples / name).read_bytes(), scratch() / name
    start = int(where * len(whole))
    path.write_bytes(whole[:start] + added + whole[start + cut :])
    try:
        READERS[name](path)
    except InputError as error:
        assert str(path.parent) in str(error) and "\n" not in str(error)
