"""A robot that drives among radio beacons: its log, and the truth. Points are complex numbers."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import heading, points, rows
from spectral_slam_ros.geometry.trajectory import accumulate
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.sim import routes
from spectral_slam_ros.sim.propagation import site_errors
from spectral_slam_ros.sim.routes import Route
from spectral_slam_ros.sim.worlds import World
from spectral_slam_ros.slam.data.log import RangeLog, Truth


def simulate(world: World, seed: int, drive: int = 0) -> tuple[RangeLog, Truth]:
    """One drive through one world. Another `drive` with the same seed has the same site."""
    site_rng, rng = (np.random.default_rng([seed, stream]) for stream in (0, 1 + drive))
    beacons = _beacons(world, site_rng)
    heights = site_rng.uniform(world.min_height, world.max_height, world.beacons)

    rate = max(world.odometry_rate, 10.0)
    times = np.arange(round(world.duration * rate) + 1) / rate
    route = routes.drive(world, times, rng)
    odometry, (xy, yaw, _) = _odometry(world, route, 1 / rate, rng), route
    if (carried := times > world.carried_at).any():
        # The rest of the drive, turned about the site's centre, stays on the site.
        centre = world.size * (0.5 + 0.5j)
        turn = rng.integers(1, 4) * np.pi / 2
        xy[carried] = centre + (xy[carried] - centre) * np.exp(1j * turn)
        yaw[carried] += turn

    tag = xy + heading(yaw) * world.tag_offset
    stamps, heard = _polls(world, times, tag, beacons, rng)
    tags, facing = (np.interp(stamps, times, values) for values in (tag, yaw))
    ends = beacons[heard] + world.size / 8 * ((heard == 0) & (stamps < world.moved_at))
    ranges = world.range_scale * np.hypot(abs(tags - ends), heights[heard])
    ranges += _random_errors(world, stamps, heard, rng)
    ranges += site_errors(world, tags, facing, beacons, heard, site_rng)
    stamps = stamps * (1 + world.clock_drift) + world.delay
    if world.batch_period:
        stamps = np.ceil(stamps / world.batch_period) * world.batch_period
    if world.quantum:
        ranges = np.round(ranges / world.quantum) * world.quantum

    kept = slice(None, None, round(rate / world.odometry_rate))
    ids = np.array([f"B{index}" for index in range(world.beacons)])
    log = RangeLog.of(stamps, ids[heard], ranges, times[kept], odometry[kept])
    places = dict(zip(ids.tolist(), rows(beacons), strict=True))
    return log, Truth(times, rows(xy), places, yaw=yaw)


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


def _beacons(world: World, rng: np.random.Generator) -> Array:
    places, count = points(rng.uniform(0, 1, (world.beacons, 2))), world.beacons
    if world.mounting == "walls":
        ray = heading(2 * np.pi * (np.arange(count) + 0.6 * places.real) / count + places[0].imag)
        places = 0.5 + 0.5j + ray / np.maximum(abs(ray.real), abs(ray.imag)) / 2
    elif world.mounting == "ceiling":
        columns = int(np.ceil(np.sqrt(count)))
        row, column = np.divmod(np.arange(count), columns)
        cells = column + 1j * row + 0.3 + 0.3j + 0.4 * places
        places = cells.real / columns + 1j * cells.imag / (row[-1] + 1)
    return world.size * (places.real + 1j * places[0].imag if world.beacons_in_line else places)


def _odometry(world: World, route: Route, dt: float, rng: np.random.Generator) -> Array:
    noise = rng.normal(0, np.sqrt(dt / 0.1), (len(route.slip), 3))
    steps, turns = np.diff(route.xy) / heading(route.yaw[:-1]) + route.slip, np.diff(route.yaw)
    rolling = np.sqrt(abs(steps) / (world.speed * dt)) if world.encoders else 1
    steps = steps * world.wheel_scale + world.step_noise * points(noise) * rolling
    turns = turns * world.turn_scale + world.gyro_bias * dt + world.turn_noise * noise[:, 2]
    yaw = accumulate(turns)
    return rows(np.append(0, np.cumsum(steps * heading(yaw[:-1]))), wrap(yaw))


def _polls(
    world: World, times: Array, tag: Array, beacons: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """When each range is taken, and to which beacon: a random one of those in hearing."""
    stamps = np.arange(0.5, world.duration * world.range_rate) / world.range_rate
    at, reach = np.interp(stamps, times, tag), np.full(len(stamps), world.reach)
    if world.nearest:
        reach = np.minimum(reach, np.sort(abs(at - beacons[:, None]), axis=0)[world.nearest])
    heard, draw = np.full(len(stamps), -1), np.zeros(len(stamps))
    for index, beacon in enumerate(beacons):
        audible = abs(at - beacon) < reach
        if world.glimpse:
            audible &= (stamps / world.glimpse + rng.uniform(0, 4)) % 4 < 1
        bid = rng.random(len(stamps)) * audible
        heard[bid > draw], draw = index, np.maximum(bid, draw)
    return stamps[heard >= 0], heard[heard >= 0]


def _random_errors(world: World, stamps: Array, heard: Array, rng: np.random.Generator) -> Array:
    count = len(stamps)
    errors = rng.normal(0, world.range_offsets, world.beacons)[heard]
    errors += rng.normal(0, world.range_noise, count)
    wild = rng.random(count) < world.outliers
    errors += wild * rng.choice([-1, 1], count) * rng.uniform(1, 15, count)
    interval, intervals = (stamps // 10).astype(int), int(world.duration // 10) + 1
    blocking = rng.random(intervals) < world.spells
    blocked = np.where(blocking, rng.integers(world.beacons, size=intervals), -1)
    return errors + (blocked[interval] == heard) * rng.uniform(1, 4, intervals)[interval]
