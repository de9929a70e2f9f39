"""A beacon map and its ranges as RViz markers."""

from collections.abc import Iterable

import numpy as np
from geometry_msgs.msg import Point
from visualization_msgs.msg import Marker, MarkerArray

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.nodes.drawing import ORANGE, WHITE, YELLOW, marker, replacing
from spectral_slam_ros.slam.data.beacon_map import BeaconMap

CIRCLE = np.exp(2j * np.pi * np.linspace(0, 1, 73))


def symbol_size(positions: Iterable[complex]) -> float:
    """A size that suits the site, from a table top to a field."""
    xy = np.array([*positions] or [0j])
    return float(xy.std() / 25) or 0.2


def beacon_markers(frame: str, beacon_map: BeaconMap) -> MarkerArray:
    """Each beacon, its id, and the region that holds it with 95% probability."""
    size = symbol_size(beacon.xy for beacon in beacon_map.beacons.values())
    markers = []
    for name, beacon in beacon_map.beacons.items():
        length, width, angle = beacon.ellipse()
        xy, z, region = (
            beacon.xy,
            beacon.z or 0.0,
            np.maximum([length, width, 4 * beacon.vertical_deviation], size / 100),
        )
        ball = marker("beacons", Marker.SPHERE, xy, (size,) * 3, ORANGE, 0.7, z=z)
        disc = marker(
            "uncertainty",
            Marker.CYLINDER,
            xy,
            region.tolist(),
            YELLOW,
            0.8,
            angle,
            z + size / 2 * (not beacon.vertical_deviation),
        )
        label = marker(
            "labels", Marker.TEXT_VIEW_FACING, xy + 2j * size, (0, 0, 2 * size), WHITE, z=z
        )
        label.text = name
        markers += [ball, label, disc]
    return replacing(frame, markers)


def range_circles(frame: str, centres: Array, radii: Array, z: float) -> MarkerArray:
    """A circle about each beacon at its latest range. They cross at the robot."""
    width, markers = symbol_size(centres) / 10, []
    for centre, radius in zip(centres, radii, strict=True):
        circle = marker("ranges", Marker.LINE_STRIP, centre, (width, 0, 0), ORANGE, 0.45, z=z)
        circle.points = [Point(x=xy.real, y=xy.imag) for xy in (radius * CIRCLE).tolist()]
        markers.append(circle)
    return replacing(frame, markers)
