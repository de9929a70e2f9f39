"""A log's truth in RViz. It has a frame of its own, so it is drawn fitted on to the estimate."""

import numpy as np
from nav_msgs.msg import Path as PathMessage
from visualization_msgs.msg import Marker, MarkerArray

from spectral_slam_ros.formats.messages import placement, stamp_of
from spectral_slam_ros.geometry.rotations import padded
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.nodes.common import LATCHED, BaseNode
from spectral_slam_ros.nodes.drawing import GREEN, PathDrawer, marker, replacing
from spectral_slam_ros.nodes.slam_markers import symbol_size
from spectral_slam_ros.slam.data.log import Truth
from spectral_slam_ros.slam.data.scoring import compare_positions


class TruthDisplay:
    def __init__(self, node: BaseNode, truth: Truth, either_mirror: bool) -> None:
        self._node, self.truth, self._either_mirror = node, truth, either_mirror
        self.error: float | None = None  # of the latest estimate
        self._path = node.create_publisher(PathMessage, "truth/path", LATCHED)
        self._beacons = node.create_publisher(MarkerArray, "truth/beacons", LATCHED)
        self._drawer: PathDrawer | None = None
        self._estimates = None
        node.every(0.5, self._follow_estimate)

    def _follow_estimate(self) -> None:
        """Only for a listener, since range_slam draws its path only for one too."""
        wanted = self._path.get_subscription_count() or self._beacons.get_subscription_count()
        if wanted and not self._estimates:
            self._estimates = self._node.create_subscription(
                PathMessage, "range_slam/path", self._draw, LATCHED
            )

    def _draw(self, estimate: PathMessage) -> None:
        truth, frame = self.truth, estimate.header.frame_id
        rows = [
            (stamp_of(p), *placement(p.pose.position, p.pose.orientation)[:3])
            for p in estimate.poses
        ]
        times, *path = np.reshape(rows, (-1, 4)).T
        path = path if np.diff(path[2]).any() else path[:2]
        if not (comparison := compare_positions(times, np.array(path), truth, self._either_mirror)):
            return
        to_map, self.error, size = (
            comparison[0].inverse(),
            comparison[1],
            len(comparison[0].translation),
        )
        self._drawer = self._drawer or PathDrawer(frame)
        true_path = Trajectory(truth.times, truth.positions[:size], np.zeros(len(truth.times)))
        self._path.publish(self._drawer(true_path[truth.times <= times[-1]].moved(to_map)))
        places = [padded(to_map(truth.beacon(name, size))) for name in truth.beacons]
        side = symbol_size(complex(x, y) for x, y, _ in places) * 1.5
        squares = [
            marker("truth", Marker.CUBE, complex(x, y), (side, side, side / 20), GREEN, z=z)
            for x, y, z in places
        ]
        self._beacons.publish(replacing(frame, squares))
