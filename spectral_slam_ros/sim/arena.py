"""The camera arena of thesis 8.3.1, for many robots at once."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning.exploration import Explorer
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.robot import GOAL_REWARD
from spectral_slam_ros.sim.arena_settings import RADIUS, ArenaSettings

WALL_HEIGHT, CAMERA_HEIGHT, PIXELS = 10.0, 5.0, 16
STEP_NOISE, TURN_NOISE = 0.1, np.radians(5)
# Each action's distance and turn.
ACTIONS = np.array([(ahead, np.radians(turn)) for ahead in (1, 0) for turn in (0, 15, -15)])
# Where each pixel's ray meets the focal plane, from the left or the top, for a view of 45 degrees.
RAYS = np.tan(np.radians(22.5)) * (1 - (2 * np.arange(PIXELS) + 1) / PIXELS)
NORTH, EAST, SOUTH, WEST, OBSTACLE, FLOOR, SKY = range(7)


class Arena:
    """Robots at the complex positions `xy`, facing `yaw`."""

    def __init__(
        self, settings: ArenaSettings | None = None, robots: int = 1, seed: int = 0
    ) -> None:
        self.settings = settings = settings or ArenaSettings()
        self.rng = np.random.default_rng(seed)
        self.boxes = np.reshape(settings.obstacles, (-1, 4))
        colours = settings.wall_colours + settings.other_colours
        self.palette = np.array(colours, np.uint8).reshape(-1, 3)
        self.xy = np.zeros(robots, complex)
        self.yaw = np.zeros(robots)
        self.scatter(np.ones(robots, bool))

    def scatter(self, which: Array) -> None:
        """Put some robots at random free poses."""
        for _ in range(1000):
            x, y, turn = self.rng.random((3, which.sum()))
            self.xy[which] = x * self.settings.width + 1j * y * self.settings.depth
            self.yaw[which] = turn * 2 * np.pi
            if not (which := which & ~self.is_free(self.xy)).any():
                return
        raise InputError("the obstacles leave the robot no room")

    def is_free(self, xy: Array) -> Array:
        x, y = xy.real, xy.imag
        free = np.minimum(x, self.settings.width - x) >= RADIUS
        free &= np.minimum(y, self.settings.depth - y) >= RADIUS
        for centre_x, centre_y, width, depth in self.boxes:
            aside = np.maximum(abs(x - centre_x) - width / 2, 0)
            beyond = np.maximum(abs(y - centre_y) - depth / 2, 0)
            free &= np.hypot(aside, beyond) >= RADIUS
        return free

    def step(self, actions: Array) -> tuple[Array, Array, Array]:
        return self.move(*ACTIONS[actions].T)

    def move(self, distance: Array, turn: Array) -> tuple[Array, Array, Array]:
        """Turn and drive, with the thesis's noise.

        Returns the images, the rewards and who bumped.
        """
        noise = self.rng.normal(size=(2, len(self.xy)))
        self.yaw = self.yaw + turn + TURN_NOISE * noise[0]
        move = (distance + STEP_NOISE * noise[1]) * np.exp(1j * self.yaw)
        self.xy, bumped = self.driven(self.xy, move)
        bumped &= distance != 0
        rewards = GOAL_REWARD * self.faces(NORTH) - self.settings.collision_cost * bumped
        return self.images(), rewards, bumped

    def faces(self, wall: int) -> Array:
        """Which robots see nothing but this wall."""
        depth, hit = self.cast(self.xy, self.yaw)
        fills_height = RAYS[0] * depth <= min(CAMERA_HEIGHT, WALL_HEIGHT - CAMERA_HEIGHT)
        return ((hit == wall) & fills_height).all(axis=1)

    def driven(self, xy: Array, move: Array) -> tuple[Array, Array]:
        """Where moves end, each stopping just short of any contact, and which were stopped."""
        way = xy[..., None] + move[..., None] * np.linspace(0, 1, 11)[1:]
        share = np.logical_and.accumulate(self.is_free(way), axis=-1).mean(axis=-1)
        return xy + share * move, share < 1

    def images(self) -> Array:
        return self.palette[self.surfaces(self.xy, self.yaw)]

    def cast(self, xy: Array, yaw: Array) -> tuple[Array, Array]:
        """Each column's depth, and the wall that it shows: (n, PIXELS)."""
        rays = np.exp(1j * yaw)[:, None] * (1 + 1j * RAYS) + 1e-12 * (1 + 1j)
        x, y, dx, dy = xy.real[:, None], xy.imag[:, None], rays.real, rays.imag
        across = ((dx > 0) * self.settings.width - x) / dx
        along = ((dy > 0) * self.settings.depth - y) / dy
        depth = np.minimum(across, along)
        hit = np.where(across < along, np.where(dx > 0, EAST, WEST), np.where(dy > 0, NORTH, SOUTH))
        for centre_x, centre_y, width, length in self.boxes:
            mid_x, mid_y = (centre_x - x) / dx, (centre_y - y) / dy
            half_x, half_y = width / 2 / abs(dx), length / 2 / abs(dy)
            enter = np.maximum(mid_x - half_x, mid_y - half_y)
            leave = np.minimum(mid_x + half_x, mid_y + half_y)
            nearer = (enter > 0) & (enter < leave) & (enter < depth)
            depth = np.where(nearer, enter, depth)
            hit = np.where(nearer, OBSTACLE, hit)
        return depth, hit

    def surfaces(self, xy: Array, yaw: Array) -> Array:
        """What each pixel shows: (n, PIXELS, PIXELS)."""
        depth, hit = self.cast(xy, yaw)
        height = CAMERA_HEIGHT + np.multiply(RAYS[:, None], depth[:, None], dtype=np.float32)
        above_floor = np.where(height > WALL_HEIGHT, np.uint8(SKY), hit[:, None].astype(np.uint8))
        return np.where(height < 0, np.uint8(FLOOR), above_floor)


def is_goal(surfaces: Array) -> Array:
    return (surfaces == NORTH).all(axis=(1, 2))


def random_episodes(
    settings: ArenaSettings | None = None,
    episodes: int = 10_000,
    steps: int = 7,
    seed: int = 0,
    world: type[Arena] = Arena,
) -> Experience:
    """Uniformly random actions from uniformly random poses, as in thesis 8.3.3."""
    arena = world(settings, episodes, seed)
    actions = arena.rng.integers(len(ACTIONS), size=(episodes, steps))
    images, rewards, _ = (
        np.stack(part, axis=1) for part in zip(*map(arena.step, actions.T), strict=True)
    )
    starts = np.arange(actions.size) % steps == 0
    return Experience.of(
        images.reshape(-1, PIXELS, PIXELS, 3), actions.ravel(), rewards.ravel(), starts
    )


def explored(
    settings: ArenaSettings | None = None, steps: int = 70_000, seed: int = 0
) -> Experience:
    """One unbroken run under the planner node's exploration."""
    arena = Arena(settings, 1, seed)
    explorer = Explorer(ACTIONS, seed)
    bumped = np.zeros(1, bool)
    images = []
    actions = np.zeros(steps, int)
    rewards = np.zeros(steps)
    for step in range(steps):
        actions[step] = explorer.act(bumped[0])
        image, (rewards[step],), bumped = arena.step(actions[step : step + 1])
        images.append(image[0])
    return Experience.of(images, actions, rewards)
