"""Sites, robots and radios to simulate, with the faults that real ones have."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class World:
    """A family of worlds, in metres, seconds and radians. A seed picks one."""

    duration: float = 300.0
    speed: float = 1.0
    size: float = 40.0  # side of the square site
    route: str = "waypoints"  # or "circle", "straight", or with halts "stops" and "aisles"
    parked: float = 0.0  # one of the halts lasts this long
    turn_rate: float = 1.0  # the fastest that the robot steers
    sideways: bool = False  # the body turns on its own, whichever way the robot moves
    beacons: int = 6
    beacons_in_line: bool = False
    mounting: str = "anywhere"  # or "walls", "ceiling"
    min_height: float = 0.0  # of the beacons above the tag
    max_height: float = 0.0
    nearest: int = 0  # if set, only so many of the nearest beacons are heard
    reach: float = np.inf  # beacons are heard only this near
    glimpse: float = 0.0  # if set, each beacon is heard this long, then silent three times as long
    range_rate: float = 9.0  # of all beacons together
    range_noise: float = 0.15
    range_scale: float = 1.0
    range_offsets: float = 0.0  # standard deviation of each beacon's constant error
    common_offset: float = 0.0  # the tag's antenna delay, as a length
    multipath: float = 0.0  # standard deviation of each beacon's smooth field of errors
    antenna_pattern: float = 0.0  # amplitude of an error that depends on the beacon's bearing
    walls: int = 0
    wall_excess: float = 0.0  # a range through a wall reads from 0.2 m to this much long
    shelf_excess: float = 0.0  # and this much for each row of shelves between the aisles
    delay: float = 0.0  # by which ranges are stamped late
    clock_drift: float = 0.0  # by which that grows each second
    batch_period: float = 0.0  # if set, ranges are stamped when their batch is sent
    quantum: float = 0.0  # if set, ranges are rounded to it
    tag_offset: complex = 0j
    outliers: float = 0.0  # share of ranges that are 1 to 15 m off, either way
    spells: float = 0.0  # share of ten-second spells in which one beacon reads 1 to 4 m long
    odometry_rate: float = 10.0
    step_noise: float = 0.005  # a tenth of a second's worth, on each axis
    turn_noise: float = 0.01  # a tenth of a second's worth
    gyro_bias: float = 0.0
    wheel_scale: float = 1.0
    turn_scale: float = 1.0
    skid: float = 0.0  # how far the body slides in a radian of turning on the spot
    encoders: bool = False  # whether the odometry's position is free of noise at rest
    spin: float = 0.0  # in one halt, the wheels go on for this long
    shove: float = 0.0  # in one halt, the robot is pushed sideways this far
    moved_at: float = 0.0  # until when the first beacon stands elsewhere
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


# A 30 m hall with good radios and a base that stops, reverses and turns on the spot.
HALL = World(
    duration=200, size=30, route="stops", mounting="walls", range_rate=15, range_noise=0.05,
    step_noise=0.002, turn_noise=0.001, gyro_bias=0.002, encoders=True,
)  # fmt: skip
AISLES = replace(HALL, route="aisles", duration=240)
CEILING = replace(AISLES, mounting="ceiling", beacons=12, min_height=4.5, max_height=6.5, nearest=4)

TROUBLES = {
    "clean hall": HALL,
    "multipath": replace(HALL, multipath=0.1),
    "antenna pattern": replace(HALL, antenna_pattern=0.2),
    "thin walls": replace(HALL, walls=4, wall_excess=0.6),
    "thick walls": replace(HALL, walls=4, wall_excess=2.0),
    "shelves": replace(AISLES, shelf_excess=0.25),
    "antenna delay": replace(HALL, common_offset=0.6, range_offsets=0.05),
    "ceiling": CEILING,
    "high on the walls": replace(HALL, min_height=1.5, max_height=3.5),
    "below the tag": replace(HALL, min_height=-1.5, max_height=-0.5),
    "late ranges": replace(HALL, delay=0.4),
    "drifting clock": replace(HALL, clock_drift=0.002),
    "batched stamps": replace(HALL, batch_period=1.0),
    "quantized": replace(HALL, quantum=0.1, range_rate=60, range_noise=0.03, speed=0.5),
    "skid steering": replace(HALL, turn_scale=1.45, skid=0.05),
    "small lever arm": replace(HALL, tag_offset=0.08 - 0.05j),
    "wheel spin": replace(HALL, spin=10.0),
    "shove": replace(HALL, shove=0.6),
    "mostly parked": replace(HALL, duration=900, parked=750, range_rate=6, multipath=0.03),
    "busy warehouse": replace(
        AISLES, multipath=0.06, shelf_excess=0.1, min_height=1, max_height=3, delay=0.1,
        turn_scale=1.1, tag_offset=0.2 + 0j, outliers=0.02,
    ),
    "busy ceiling": replace(CEILING, multipath=0.05, common_offset=0.3, quantum=0.01, delay=0.15),
    "busy hall": replace(
        HALL, walls=2, wall_excess=0.6, antenna_pattern=0.08, range_scale=1.01, spin=3.0,
        turn_scale=1.2, skid=0.03, duration=300, parked=100,
    ),
}  # fmt: skip
