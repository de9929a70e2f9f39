"""A robot that drives among radio beacons, with the faults that real ones have."""

from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import heading, points, rows
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.slam.data.log import RangeLog, Truth


@dataclass(frozen=True)
class World:
    """A family of worlds, in metres, seconds and radians. A seed picks one."""

    duration: float = 300.0
    speed: float = 1.0
    size: float = 40.0  # side of the square site
    route: str = "waypoints"  # or "circle", "straight"
    turn_rate: float = 1.0  # the fastest that the robot steers
    sideways: bool = False  # the body turns on its own, whichever way the robot moves
    beacons: int = 6
    beacons_in_line: bool = False
    max_height: float = 0.0  # beacons hang up to this far above the tag
    reach: float = np.inf  # beacons are heard only this near
    glimpse: float = 0.0  # if set, each beacon is heard this long, then silent three times as long
    range_rate: float = 9.0  # of all beacons together
    range_noise: float = 0.15
    range_scale: float = 1.0
    range_offsets: float = 0.0  # standard deviation of each beacon's constant error
    tag_offset: complex = 0j
    outliers: float = 0.0  # share of ranges that are 1 to 15 m off, either way
    spells: float = 0.0  # share of ten-second spells in which one beacon reads 1 to 4 m long
    odometry_rate: float = 10.0
    step_noise: float = 0.005  # a tenth of a second's worth, on each axis
    turn_noise: float = 0.01  # a tenth of a second's worth
    gyro_bias: float = 0.0
    wheel_scale: float = 1.0
    carried_at: float = np.inf  # when the robot is put down elsewhere, unknown to its odometry

    def scaled(self, factor: float) -> "World":
        """The same family on a larger or smaller site."""
        lengths = ("speed", "size", "reach", "range_noise", "step_noise")
        return replace(self, **{name: getattr(self, name) * factor for name in lengths})


FAMILIES = {
    "plain": World(),
    "biased": World(beacons=4, gyro_bias=0.03, range_scale=1.05),
    "noisy heading": World(turn_noise=0.05),
    "outliers": World(outliers=0.2),
    "long spells": World(spells=1.0),
    "sparse": World(duration=1000, size=100, beacons=40, reach=25, gyro_bias=0.01),
    "two beacons": World(beacons=2, turn_noise=0.005),
    "beacons in line": World(beacons_in_line=True),
    "circle": World(route="circle"),
    "wheels off": World(wheel_scale=1.03),
    "glimpses": World(glimpse=3.0),
    "sideways": World(sideways=True),
    "table top": World().scaled(1 / 40),
    "kilometre": World().scaled(25),
    "0.1 Hz odometry": World(odometry_rate=0.1),
    "1 Hz odometry": World(odometry_rate=1),
    "100 Hz odometry": World(odometry_rate=100),
    "heights": World(max_height=6.0),
    "tag offset": World(tag_offset=0.4 - 0.25j),
    "range offsets": World(range_offsets=0.3),
}


def simulate(world: World, seed: int, drive: int = 0) -> tuple[RangeLog, Truth]:
    """One drive through one world. Another `drive` with the same seed has the same beacons."""
    site_rng, rng = (np.random.default_rng([seed, stream]) for stream in (0, 1 + drive))
    beacons = points(site_rng.uniform(0, world.size, (world.beacons, 2)))
    if world.beacons_in_line:
        beacons = beacons.real + 1j * beacons[0].imag
    heights = site_rng.uniform(0, world.max_height, world.beacons)

    rate = max(world.odometry_rate, 10.0)
    times = np.arange(round(world.duration * rate) + 1) / rate
    xy, yaw = _drive(world, times, rng)
    odometry = _odometry(world, xy, yaw, 1 / rate, rng)
    if (carried := times > world.carried_at).any():
        # The rest of the drive, turned about the site's centre, stays on the site.
        centre = world.size * (0.5 + 0.5j)
        turn = rng.integers(1, 4) * np.pi / 2
        xy[carried] = centre + (xy[carried] - centre) * np.exp(1j * turn)
        yaw[carried] += turn
    tag = xy + heading(yaw) * world.tag_offset
    stamps, heard, ranges = _ranges(world, times, tag, beacons, heights, rng)

    kept = slice(None, None, round(rate / world.odometry_rate))
    ids = np.array([f"B{index}" for index in range(world.beacons)])
    log = RangeLog.of(stamps, ids[heard], ranges, times[kept], odometry[kept])
    return log, Truth(times, rows(xy), dict(zip(ids.tolist(), rows(beacons), strict=True)))


def thesis_world(
    steps: int, noise: float, seed: int, beacons: int = 6
) -> tuple[Array, Array, Array]:
    """The study of thesis 10.4.1: ranges (N, T), beacons and path.

    `noise` is variance over range.
    """
    rng = np.random.default_rng(seed)
    places = points(rng.uniform(0, 40, (beacons, 2)))
    walk = rng.uniform(0, 40, 2) + np.cumsum(rng.normal(0, 3, (steps, 2)), axis=0)
    path = points(abs(walk % 80 - 40))  # a random walk that bounces off the walls
    ranges = abs(path - places[:, None])
    return ranges + rng.normal(0, np.sqrt(noise * ranges)), places, path


def _drive(world: World, times: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    centre, travel = world.size * (0.5 + 0.5j), world.speed * times
    course = np.full(len(times), rng.uniform(-np.pi, np.pi))
    if world.route == "circle":
        radius = world.size * rng.uniform(0.2, 0.4)
        course += travel / radius
        xy = centre - 1j * radius * heading(course)
    elif world.route == "straight":
        xy = centre + (travel - travel[-1] / 2) * heading(course)
    else:
        xy = _between_waypoints(world, course, times[1], rng)
    spin = 2 * np.sin(times / 11) + 1 if world.sideways else 0
    return xy, course + spin


def _between_waypoints(world: World, course: Array, dt: float, rng: np.random.Generator) -> Array:
    """Steer to one random waypoint after another. Fills in `course` and returns the positions."""
    xy = np.empty(len(course), complex)
    xy[0], goal = points(rng.uniform(0, world.size, (2, 2)))
    step, limit = world.speed * dt, world.turn_rate * dt
    for k in range(1, len(course)):
        while abs(goal - xy[k - 1]) < 2 * world.speed / world.turn_rate:
            goal = points(rng.uniform(0, world.size, 2))
        turn = max(-limit, min(limit, wrap(np.angle(goal - xy[k - 1]) - course[k - 1])))
        course[k] = course[k - 1] + turn
        xy[k] = xy[k - 1] + step * np.exp(1j * (course[k] - turn / 2))
    return xy


def _odometry(world: World, xy: Array, yaw: Array, dt: float, rng: np.random.Generator) -> Array:
    noise = rng.normal(0, np.sqrt(dt / 0.1), (len(xy) - 1, 3))
    steps = np.diff(xy) / heading(yaw[:-1]) * world.wheel_scale + world.step_noise * points(noise)
    turns = np.diff(yaw) + world.gyro_bias * dt + world.turn_noise * noise[:, 2]
    reckoned_yaw = np.append(0, np.cumsum(turns))
    return rows(np.append(0, np.cumsum(steps * heading(reckoned_yaw[:-1]))), wrap(reckoned_yaw))


def _ranges(
    world: World, times: Array, tag: Array, beacons: Array, heights: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Stamps, beacons and readings. Each reading is to a random beacon of those in hearing."""
    stamps = np.arange(0.5, world.duration * world.range_rate) / world.range_rate
    at = np.interp(stamps, times, tag)
    heard, draw = np.full(len(stamps), -1), np.zeros(len(stamps))
    for index, beacon in enumerate(beacons):
        audible = abs(at - beacon) < world.reach
        if world.glimpse:
            audible &= (stamps / world.glimpse + rng.uniform(0, 4)) % 4 < 1
        bid = rng.random(len(stamps)) * audible
        heard[bid > draw], draw = index, np.maximum(bid, draw)
    stamps = stamps[heard >= 0]
    at = at[heard >= 0]
    heard = heard[heard >= 0]

    count = len(stamps)
    ranges = world.range_scale * np.hypot(abs(at - beacons[heard]), heights[heard])
    ranges += rng.normal(0, world.range_offsets, world.beacons)[heard]
    ranges += rng.normal(0, world.range_noise, count)
    wild = rng.random(count) < world.outliers
    ranges += wild * rng.choice([-1, 1], count) * rng.uniform(1, 15, count)
    spell = (stamps // 10).astype(int)
    spells = int(world.duration // 10) + 1
    in_spell = rng.random(spells) < world.spells
    blocked = np.where(in_spell, rng.integers(world.beacons, size=spells), -1)
    ranges += (blocked[spell] == heard) * rng.uniform(1, 4, spells)[spell]
    return stamps, heard, ranges
