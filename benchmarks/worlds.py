"""Tasks for `tasks`: Gymnasium's, MiniGrid's and POPGym's, and classic POMDPs in pictures."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TransformAction, TransformObservation

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.sim.arena import CAMERA_HEIGHT, OBSTACLE, RAYS, WALL_HEIGHT, Arena
from spectral_slam_ros.sim.pomdp import noisy_pictures


def minigrid(name: str) -> Any:
    """The agent's own view, in 56 x 56 pixels, with all seven actions."""
    from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper

    return ImgObsWrapper(RGBImgPartialObsWrapper(gym.make(f"MiniGrid-{name}-v0")))


def showing(name: str, entries: list[int], noise: float = 0.0) -> Any:
    """An environment with only some entries of its observation, under Gaussian noise."""
    env = gym.make(name)

    def shown(observation: Array) -> Array:
        seen = observation[entries]
        return env.np_random.normal(seen, noise) if noise else seen

    return TransformObservation(env, shown, None)


def pendulum(noise: float = 0.0) -> Any:
    """The angle's cosine and sine, and three torques."""
    torques = np.array([[-2.0], [0.0], [2.0]], np.float32)
    env = showing("Pendulum-v1", [0, 1], noise)
    return TransformAction(env, lambda action: torques[action], gym.spaces.Discrete(3))


def popgym(name: str) -> Any:
    from popgym import envs

    return getattr(envs, name)()


class TMaze(gym.Env):
    """Bakker's T-maze in noisy pictures. Only the first one shows which arm pays."""

    action_space = gym.spaces.Discrete(4)  # north, south, east and west

    def __init__(self, length: int = 10) -> None:
        self._length, self._show = length, noisy_pictures(4, 0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        self._arm, self._place, self._steps = int(self.np_random.integers(2)), 0, 0
        return self._picture(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict]:
        self._steps += 1
        if action < 2 and self._place == self._length:
            return self._picture(), 4.0 if action == self._arm else -0.1, True, False, {}
        place = int(np.clip(self._place + (action == 2) - (action == 3), 0, self._length))
        reward, self._place = -0.1 * (place == self._place), place
        return self._picture(), reward, False, self._steps >= 500, {}

    def _picture(self) -> Array:
        symbol = 2 + (self._place == self._length) if self._steps else self._arm
        return self._show(np.array([symbol]))[0]


def spots(seed: int) -> Callable[[Array], Array]:
    """Shows observation 0 as a spot anywhere in the left half of a noisy picture; 1, the right."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((16, 16))

    def show(observations: Array) -> Array:
        x, y = rng.uniform((1, 1), (6.5, 14), (len(observations), 2)).T[..., None, None]
        x = x + 7.5 * observations[:, None, None]
        spot = 200 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 3)
        return np.clip(30 + spot + rng.normal(0, 8, spot.shape), 0, 255).astype(np.uint8)

    return show


class Gallery(Arena):
    """The arena with one of scikit-image's photographs on each wall, and on the obstacle."""

    light = 1.0

    def __init__(self, *arguments: Any) -> None:
        from PIL import Image
        from skimage import data

        super().__init__(*arguments)
        names = "astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry"
        self._photographs = np.array(
            [np.asarray(Image.fromarray(getattr(data, name)()).resize((96, 32))) for name in names]
        )

    def images(self) -> Array:
        surfaces, (depth, _) = self.surfaces(self.xy, self.yaw), self.cast(self.xy, self.yaw)
        hit = self.xy[:, None] + depth * np.exp(1j * self.yaw)[:, None] * (1 + 1j * RAYS)
        along = ((hit.real + hit.imag) / self.settings.width % 1 * 96).astype(int)[:, None] % 96
        height = (CAMERA_HEIGHT + RAYS[:, None] * depth[:, None]) / WALL_HEIGHT
        down = np.clip((1 - height) * 32, 0, 31).astype(int)
        walls = self._photographs[np.minimum(surfaces, OBSTACLE), down, along]
        images = np.where(surfaces[..., None] <= OBSTACLE, walls, self.palette[surfaces])
        return (self.light * images).astype(np.uint8)


class DimGallery(Gallery):
    light = 0.8


class TollArena(Arena):
    """Driving costs 1, and any other step 0.5."""

    def move(self, distance: Array, turn: Array) -> tuple[Array, Array, Array]:
        images, rewards, bumped = super().move(distance, turn)
        return images, rewards - np.where(distance != 0, 1.0, 0.5), bumped
