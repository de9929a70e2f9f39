"""Whether several tags can be on one body."""

import numpy as np

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.vehicle import Vehicle

WIDEST_BODY = 1.5  # metres between tags whose lever arms are not given, antenna delays included
SIMULTANEOUS = 1.0  # seconds
FEWEST_PAIRS = 10
SEVERAL_BODIES = "that do not move as one body"


def strangers(ranges: Ranges, vehicle: Vehicle, own: int = 0) -> list[str]:
    """The tags whose ranges differ from one tag's by more than a body's width allows.

    A blocked path explains a few such differences, but not a third of them.
    """
    if len(vehicle.tags) == 1:
        return []
    linked = ranges[ranges.link_order()]
    links = {
        (part.beacon[0], part.tag[0]): part for part in (linked[s] for _, s in Runs(linked.link))
    }
    gaps: dict[int, list[float]] = {}
    for (beacon, tag), other in links.items():
        if tag != own and (first := links.get((beacon, own))):
            following = np.searchsorted(first.time, other.time).clip(max=len(first) - 1)
            near = abs(first.time[following] - other.time) < SIMULTANEOUS
            gap = abs(np.interp(other.time, first.time, first.range) - other.range)
            gaps.setdefault(tag, []).extend(gap[near].tolist())
    arms = np.array([vehicle.lever_arms.get(name, (0, 0, 0)) for name in vehicle.tags])
    widths = WIDEST_BODY + np.linalg.norm(arms - arms[own], axis=1)
    return [
        vehicle.tags[tag]
        for tag, gap in gaps.items()
        if len(gap) >= FEWEST_PAIRS and np.quantile(gap, 2 / 3) > widths[tag]
    ]


def several_bodies(vehicle: Vehicle) -> InputError:
    return InputError(
        f"the ranges come from several tags ({', '.join(vehicle.tags)}) {SEVERAL_BODIES}; "
        "set tag to the robot's own, or give their lever arms"
    )
