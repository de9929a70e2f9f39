"""A log's truth in RViz. It has a frame of its own, so it is drawn fitted on to the estimate."""

import numpy as np
from nav_msgs.msg import Path as PathMessage
from visualization_msgs.msg import Marker, MarkerArray

from spectral_slam_ros.formats.messages import stamp_of
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.nodes.common import LATCHED, BaseNode
from spectral_slam_ros.nodes.drawing import GREEN, PathDrawer, marker, replacing
from spectral_slam_ros.nodes.slam_markers import symbol_size
from spectral_slam_ros.slam.data.log import Truth
from spectral_slam_ros.slam.data.scoring import compare


class TruthDisplay:
    def __init__(self, node: BaseNode, truth: Truth) -> None:
        self._node, self.truth = node, truth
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
        rows = [(stamp_of(p), p.pose.position.x, p.pose.position.y) for p in estimate.poses]
        table = np.reshape(rows, (-1, 3))
        if not (comparison := compare(table[:, 0], table[:, 1:], truth)):
            return
        to_map, self.error = comparison[0].inverse(), comparison[1]
        self._drawer = self._drawer or PathDrawer(frame)
        path = Trajectory(truth.times, truth.path.T, np.zeros(len(truth.times)))
        self._path.publish(self._drawer(path[truth.times <= table[-1, 0]].moved(to_map)))
        beacons = [complex(*to_map(position)) for position in truth.beacons.values()]
        size = symbol_size(beacons) * 1.5
        squares = [
            marker("truth", Marker.CUBE, xy, (size, size, size / 20), GREEN) for xy in beacons
        ]
        self._beacons.publish(replacing(frame, squares))
