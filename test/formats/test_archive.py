from dataclasses import replace

import numpy as np
import pytest
from helpers import parsed

from spectral_slam_ros import (
    InputError,
    LearnSettings,
    learn,
    load_agent,
    load_model,
    plan,
    read_experience,
    save_model,
    save_policy,
)
from spectral_slam_ros.formats.archive import model_bytes, model_from_bytes
from spectral_slam_ros.sim.systems import driven_pendulum


def test_a_sparse_policy_survives(tmp_path):
    text = "discount: 0.9\nstates: 50\nactions: 2\nobservations: 1\n"
    text += "T: * identity\nO: * uniform\nR: 1 : * : * : * 1"
    save_policy(tmp_path / "policy.npz", plan(parsed(tmp_path, text).model()))
    agent = load_agent(tmp_path / "policy.npz")
    assert (agent.act(), agent.value()) == (1, pytest.approx(10))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("format", 2, "format 1"),
        ("kind", "os", "no kind"),
        ("model/linear/operators", np.ones((3, 2)), "damaged"),
        ("model/linear/initial", [np.nan, 1], "not finite"),
        ("model/linear/rewards", np.ones((3, 5)), "damaged"),
        ("model/method", np.array([{}], object), "plain arrays"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, name, value, cause):
    save_model(tmp_path / "model.npz", parsed(tmp_path).model())
    np.savez(tmp_path / "bad.npz", **{**np.load(tmp_path / "model.npz"), name: value})
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "bad.npz")


def test_truncation_and_a_missing_policy(tmp_path):
    save_model(tmp_path / "model.npz", parsed(tmp_path).model())
    with pytest.raises(InputError, match="run `plan`"):
        load_agent(tmp_path / "model.npz")
    with pytest.raises(InputError, match="truncated"):
        model_from_bytes((tmp_path / "model.npz").read_bytes()[:-50])


@pytest.mark.parametrize(
    "text",
    [
        "episode,time,action,x,y,reward\nb,1,0,1.5,2,0\nb,2,1,2.5,3,1\na,1,1,3.5,4,0\n",
        "My run, 3 "
        "May\n\nEpisode;Time;Action;X;Y;Reward\nb;2;1;2,5;3;1\na;1;1;3,5;4;0\n;;;;;\nb;1;0;1,5;2;0\n",
    ],
)
def test_experience_tables(tmp_path, text):
    (tmp_path / "run.csv").write_text(text)
    experience = read_experience(tmp_path / "run.csv")
    assert experience.observations.tolist() == [[1.5, 2], [2.5, 3], [3.5, 4]]
    assert (experience.actions.tolist(), experience.action_count) == ([0, 1, 1], 2)
    assert experience.episode_starts.tolist() == [True, False, True]
    assert experience.rewards.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("cells", "actions"),
    [
        (("-1", "1", "-1", "0"), [-1, 1, -1, 0]),
        (("-1.0", "1.0", "-1.0", "0.0"), [-1, 1, -1, 0]),
        (("", "0.5", "nan", "-1"), [[np.nan], [0.5], [np.nan], [-1]]),
        (("-1", "-1", "1", "0"), [[-1], [-1], [1], [0]]),
    ],
)
def test_resets_and_ends_in_a_table(tmp_path, cells, actions):
    text = "x,action,terminal\n0.5,{},0\n1.5,{},TRUE\n2.5,{},false\n3.5,{},0\n".format(*cells)
    (tmp_path / "run.csv").write_text(text)
    experience = read_experience(tmp_path / "run.csv")
    np.testing.assert_array_equal(experience.actions, actions)
    assert experience.terminals.tolist() == [False, True, False, False]
    assert experience.episode_starts.tolist() == [True, False, True, False]


def test_a_total_is_no_step_and_an_odd_space_starts_no_episode(tmp_path):
    text = "episode,time,x\nrun 1,1,0.5\nrun\u00a01,2,1.5\nrun 1\u200b,3,2.5\nTotal,6,4.5\n"
    (tmp_path / "run.csv").write_text(text, encoding="utf-8")
    experience = read_experience(tmp_path / "run.csv")
    assert experience.episode_starts.tolist() == [True, False, False]


def test_a_column_of_words(tmp_path):
    (tmp_path / "run.csv").write_text("weather\nsun\nrain\nsun\n")
    assert read_experience(tmp_path / "run.csv").observations.tolist() == ["sun", "rain", "sun"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"obs": [1]}, "no array `observations`"),
        ({"observations": [1, 2], "actions": [0]}, "actions has the shape"),
        ({"observations": [1.0, np.nan]}, "not finite at step 1"),
        ({"observations": [1, 2], "reward": [0, 1]}, "named rewards"),
        ({"observations": [1, 2], "actions": [0, -1]}, "floats"),
        ({"observations": [1, 2], "actions": [0.5, np.nan]}, "step 1 has no action"),
        ({"observations": [1, 2], "terminals": [0, 2]}, "terminals must be booleans"),
    ],
)
def test_bad_experience(tmp_path, arrays, cause):
    np.savez(tmp_path / "run.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_experience(tmp_path / "run.npz")


@pytest.mark.parametrize("time", ["", "nan", "inf"])
def test_a_step_without_a_time_is_refused(tmp_path, time):
    (tmp_path / "run.csv").write_text(f"time,x\n0.5,1.5\n{time},2.5\n1.5,3.5\n")
    with pytest.raises(InputError, match="line 3: time"):
        read_experience(tmp_path / "run.csv")


def test_a_known_column_in_another_place_is_refused():
    swing = replace(driven_pendulum(200, 0), columns=("x", "y", "action"))
    model = model_from_bytes(model_bytes(learn(swing, LearnSettings("kalman"))))
    assert model.predict(replace(swing, columns=("east", "north", "action"))).shape == (200, 2)
    with pytest.raises(InputError, match="in the order x, y, action"):
        model.predict(replace(swing, columns=("y", "x", "action")))


@pytest.mark.parametrize(
    ("cells", "choices"), [("0.0 2.0 1.0", 3), ("0.0 5.0 1.0", 0), ("0 5 1", 6)]
)
def test_choices_may_be_written_as_floats(tmp_path, cells, choices):
    (tmp_path / "run.csv").write_text("x,action\n" + "".join(f"1.5,{c}\n" for c in cells.split()))
    assert read_experience(tmp_path / "run.csv").action_count == choices
