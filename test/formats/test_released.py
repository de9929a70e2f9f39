"""Files that released versions wrote still open, and still give the same answers."""

import numpy as np
import pytest
import yaml
from helpers import needs_plaza

from spectral_slam_ros import (
    load_agent,
    load_map,
    load_model,
    position_error,
    read_experience,
    read_log,
    read_truth,
    save_map,
    save_model,
    save_policy,
    track,
)

KINDS = ["visual", "discrete", "feature", "kernel", "online", "kalman"]
POLICIES = ["visual", "discrete", "tiger"]
INPUTS = {"visual": "images.npz", "discrete": "symbols.npz"}


@pytest.fixture(scope="module")
def format1(data):
    folder = data.parent / "released/format1"
    if not folder.exists():
        pytest.skip("the released files are absent; they belong in `released`, beside the data")
    return folder


def assert_arrays_kept(released, saved):
    with np.load(released) as old, np.load(saved) as new:
        assert set(old) <= set(new)
        for key in old:
            np.testing.assert_array_equal(new[key], old[key], err_msg=key)


def assert_fields_kept(old, new):
    """Later versions may add fields, and rows and columns after a covariance's first two."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_fields_kept(value, new[key])
    elif isinstance(old, list):
        for value, kept in zip(old, new[: len(old)], strict=True):
            assert_fields_kept(value, kept)
    else:
        assert new == (pytest.approx(old, rel=1e-12) if isinstance(old, float) else old)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_gives_its_expected_predictions(format1, kind):
    model = load_model(format1 / f"{kind}_model.npz")
    predicted = model.predict(read_experience(format1 / INPUTS.get(kind, "vectors.npz")))
    expected = np.load(format1 / f"{kind}_expected.npy")
    assert (model.kind, predicted.shape) == (kind, expected.shape)
    # Images are grey levels from 0 to 255, computed in single precision.
    np.testing.assert_allclose(predicted, expected, atol=0.05 if kind == "visual" else 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_keeps_every_array(format1, tmp_path, kind):
    save_model(tmp_path / "model.npz", load_model(format1 / f"{kind}_model.npz"))
    assert_arrays_kept(format1 / f"{kind}_model.npz", tmp_path / "model.npz")


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_keeps_every_array(format1, tmp_path, name):
    save_policy(tmp_path / "policy.npz", load_agent(format1 / f"{name}_policy.npz").policy)
    assert_arrays_kept(format1 / f"{name}_policy.npz", tmp_path / "policy.npz")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("visual", [5, 5, 4, 5, 4, 4, 4, 4, 4, 4, 4, 4, 5, 5]),
        ("discrete", [0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0]),
    ],
)
def test_a_learned_policy_acts_as_it_did(format1, kind, expected):
    """The expected actions are those of the version that wrote the files."""
    agent = load_agent(format1 / f"{kind}_policy.npz")
    steps = read_experience(format1 / INPUTS[kind])[: len(expected)]
    actions = []
    for step in zip(steps.actions, steps.observations, steps.rewards, strict=True):
        agent.observe(*step)
        actions.append(agent.act())
    assert actions == expected


def test_the_tiger_policy_listens_twice_then_opens_the_other_door(format1):
    agent = load_agent(format1 / "tiger_policy.npz")
    assert agent.value() == pytest.approx(19.3716, abs=0.01)
    actions = []
    for _ in range(2):
        actions.append(agent.act())
        agent.observe("listen", 0, -1)
    assert [*actions, agent.act()] == [0, 0, 2]


def test_the_map_keeps_every_field(format1, tmp_path):
    released, saved = format1 / "plaza2_map.yaml", tmp_path / "map.yaml"
    save_map(saved, load_map(released))
    assert_fields_kept(yaml.safe_load(released.read_text()), yaml.safe_load(saved.read_text()))


@needs_plaza
def test_the_map_localizes_plaza2(format1):
    log, known = read_log("plaza2"), load_map(format1 / "plaza2_map.yaml")
    found = track(log, known=known, localize=True)
    assert len(found.times) >= 0.85 * len(log.odometry)
    assert position_error(found.times, found.poses, read_truth("plaza2")) <= 0.34
    assert found.map.beacons == known.beacons
