import numpy as np
import pytest
from helpers import parsed, run

from spectral_slam_ros import load_agent
from spectral_slam_ros.psr.experience import ARRAYS
from spectral_slam_ros.sim.pomdp import random_experience
from spectral_slam_ros.sim.systems import driven_pendulum


def test_plan_a_pomdp_file(tmp_path, capsys):
    parsed(tmp_path)
    outputs = "-o", tmp_path / "policy", "--plot", tmp_path / "values.png"
    assert run("plan", tmp_path / "model.pomdp", *outputs) == 0
    printed = capsys.readouterr().out
    assert "standard error" in printed and "upper bound: 19.37" in printed
    assert load_agent(tmp_path / "policy").value() == pytest.approx(19.3716, abs=0.01)


def test_learn_plan_and_predict(tmp_path):
    data, model = tmp_path / "data.npz", tmp_path / "model.npz"
    experience = random_experience(parsed(tmp_path), 200, 100)
    np.savez(data, **{name: getattr(experience, name) for name in ARRAYS})
    assert run("learn", data, "-o", model) == 0
    assert run("plan", model, "-o", tmp_path / "policy.npz", "--method", "pbvi") == 0
    assert run("predict", model, data, "-o", tmp_path / "next.npy", "--horizon", 2) == 0
    assert load_agent(tmp_path / "policy.npz").act() == 0
    chances = np.load(tmp_path / "next.npy")
    assert chances.shape == (20_000, 2)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert run("predict", model, data, "-o", tmp_path / "next.npy", "--horizon", 0) == 2
    assert run("plan", data, "-o", tmp_path / "policy.npz") == 2


@pytest.mark.parametrize("kind", ["auto", "kalman", "kernel", "online"])
def test_vector_models_from_a_table(tmp_path, kind):
    swing, table = driven_pendulum(600, 0), tmp_path / "run.csv"
    rows = np.column_stack([swing.actions, swing.observations, swing.observations[:, 1]])
    np.savetxt(table, rows, delimiter=",", header="action,x,y,reward", comments="")
    assert run("learn", table, "-o", tmp_path / "model.npz", "--model", kind) == 0
    outputs = "-o", tmp_path / "next.npy", "--plot", tmp_path / "errors.png"
    assert run("predict", tmp_path / "model.npz", table, *outputs) == 0
    assert (np.load(tmp_path / "next.npy") - swing.observations).std() < 0.15
    assert run("plan", tmp_path / "model.npz", "-o", tmp_path / "policy.npz") == 2
    assert run("value", table, "-o", tmp_path / "values.npy", "--discount", 0.5) == 0
    assert np.load(tmp_path / "values.npy").mean() == pytest.approx(2 * rows[:, 3].mean(), rel=0.1)


def test_swapped_columns_are_refused(tmp_path, capsys):
    seen, model = driven_pendulum(200, 0).observations, tmp_path / "model.npz"
    np.savetxt(tmp_path / "xy.csv", seen, delimiter=",", header="x,y", comments="")
    np.savetxt(tmp_path / "yx.csv", seen[:, ::-1], delimiter=",", header="Y,X", comments="")
    assert run("learn", tmp_path / "xy.csv", "-o", model, "--model", "kalman") == 0
    assert run("predict", model, tmp_path / "yx.csv", "-o", tmp_path / "next.npy") == 2
    assert "in the order x, y" in capsys.readouterr().err


def test_an_output_never_replaces_an_input(tmp_path):
    table = tmp_path / "run.csv"
    np.savetxt(table, driven_pendulum(200, 0).observations, delimiter=",", header="x,y")
    before = table.read_bytes()
    assert run("learn", table, "-o", tmp_path / "." / "run.csv", "--model", "kalman") == 2
    assert table.read_bytes() == before


def test_a_model_without_rewards_is_not_planned_in(tmp_path, capsys):
    np.savez(tmp_path / "run.npz", observations=np.arange(200) % 2)
    assert run("learn", tmp_path / "run.npz", "-o", tmp_path / "model.npz") == 0
    assert run("plan", tmp_path / "model.npz", "-o", tmp_path / "policy.npz") == 2
    assert "never seen a reward" in capsys.readouterr().err
