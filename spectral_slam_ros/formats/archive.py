"""Models and policies as .npz files."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import blaming, write_bytes
from spectral_slam_ros.formats.npz import read_arrays
from spectral_slam_ros.formats.pomdp import read_pomdp
from spectral_slam_ros.planning.agent import Agent
from spectral_slam_ros.planning.backup import AlphaVectors
from spectral_slam_ros.planning.planner import Policy
from spectral_slam_ros.psr.learning import model_class
from spectral_slam_ros.psr.model import Predictor
from spectral_slam_ros.psr.released_visual import CellModel, SceneModel
from spectral_slam_ros.psr.serialization import from_arrays, to_arrays
from spectral_slam_ros.psr.visual_tpsr import TransformedModel

FORMAT = 1
# Visual models other than today's default, by the field that tells each apart.
OTHER_VISUAL: dict[str, type[Predictor]] = {
    "cells": CellModel,
    "scenes": SceneModel,
    "operators": TransformedModel,
}
POLICY_PARTS = {"vectors": AlphaVectors, "discount": float, "ending": str, "upper": float | None}


def model_bytes(model: Predictor, **more: Array) -> bytes:
    arrays = {"format": np.array(FORMAT), "kind": np.array(model.kind)}
    arrays |= to_arrays(model, "model") | more
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def model_from_bytes(data: bytes) -> Predictor:
    return _model(read_arrays(io.BytesIO(data)))


def save_model(path: str | Path, model: Predictor) -> None:
    write_bytes(Path(path), model_bytes(model))


def save_policy(path: str | Path, policy: Policy) -> None:
    """The policy, with its model."""
    arrays: dict[str, Array] = {}
    for name in POLICY_PARTS:
        arrays |= to_arrays(getattr(policy, name), f"policy/{name}")
    write_bytes(Path(path), model_bytes(policy.model, **arrays))


def load_model(path: str | Path) -> Predictor:
    """From a model, a policy or a .pomdp file."""
    path = Path(path).expanduser()
    if path.suffix.lower() == ".pomdp":
        return read_pomdp(path).model()
    with blaming(path), path.open("rb") as file:
        return _model(read_arrays(file))


def load_policy(path: str | Path) -> Policy:
    path = Path(path).expanduser()
    with blaming(path), path.open("rb") as file:
        arrays = read_arrays(file)
        model = _model(arrays)
        if "policy/discount" not in arrays or not model.can_plan:
            raise InputError("this is a model without a policy; run `plan` on it")
        with _damage():
            parts = (
                from_arrays(kind, arrays, f"policy/{name}") for name, kind in POLICY_PARTS.items()
            )
            policy = Policy(model, *parts)
            model.validate_actions(policy.vectors.actions[np.arange(len(policy.vectors.weights))])
            policy.value()
    return policy


def load_agent(path: str | Path) -> Agent:
    """The agent of a policy file."""
    return Agent(load_policy(path))


def _model(arrays: Mapping[str, Array]) -> Predictor:
    if "format" not in arrays:
        raise InputError("not a model: it has no format number")
    if arrays["format"].tolist() != FORMAT:
        raise InputError(f"this version reads models of format {FORMAT}, not {arrays['format']}")
    with _damage():
        model: Predictor = from_arrays(_model_class(arrays), arrays, "model")
        model.self_check()
    return model


def _model_class(arrays: Mapping[str, Array]) -> type[Predictor]:
    parts = {key.split("/")[1] for key in arrays if key.startswith("model/")}
    others = [kind for part, kind in OTHER_VISUAL.items() if part in parts]
    return others[0] if others else model_class(str(arrays["kind"]))


@contextmanager
def _damage() -> Iterator[None]:
    try:
        yield
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(f"the model is damaged ({type(error).__name__}: {error})") from error
