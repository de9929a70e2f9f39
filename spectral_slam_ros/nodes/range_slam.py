"""The range_slam node: the tracker, live, keeping to REP 105."""

from collections.abc import Iterator

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.map_settings import MapSettings
from spectral_slam_ros.formats.map_store import MapStore
from spectral_slam_ros.formats.messages import set_header, set_planar, transform
from spectral_slam_ros.formats.survey import read_survey
from spectral_slam_ros.nodes.common import BaseNode, make
from spectral_slam_ros.nodes.diagnostics import ERROR, OK, Diagnostics, Status
from spectral_slam_ros.nodes.slam_display import SlamDisplay
from spectral_slam_ros.nodes.slam_settings import RangeSlamSettings
from spectral_slam_ros.nodes.slam_status import input_status, tracker_statuses
from spectral_slam_ros.nodes.sources import Sources
from spectral_slam_ros.nodes.spin import run
from spectral_slam_ros.nodes.worker import Worker
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.online.tracker import Tracker

PLANAR = np.ix_([0, 1, 5], [0, 1, 5])  # x, y and yaw within a 6 x 6 covariance


class RangeSlam(BaseNode):
    def __init__(self) -> None:
        super().__init__("range_slam")
        self._settings = settings = self.declare(RangeSlamSettings)
        files = self.declare(MapSettings)
        self._store = MapStore(files.map_file_name)
        self._survey = read_survey(files.beacons_file) if files.beacons_file else BeaconMap()
        saved = self._store.load(required=files.localize)
        known = saved if saved.beacons else self._survey
        self._tracker = Tracker(self.declare(SlamSettings), known, files.localize)
        about = f"loaded {files.map_file_name}" if saved.beacons else "not saved yet"
        self._map_status = Status("map", OK, about)
        self._valid_until = 0.0  # the stamp of the latest transform

        self._pose = self.create_publisher(PoseWithCovarianceStamped, "~/pose", 1000)
        self._tf = self.create_publisher(TFMessage, "/tf", 100)
        self._sources = Sources(
            self, self._tracker.dropped, self._on_odometry, self._tracker.add_range
        )
        self.create_service(Trigger, "~/save_map", self._on_save_map)
        self.create_service(Trigger, "~/reset", self._on_reset)
        SlamDisplay(self, self._tracker, settings.map_frame)
        Diagnostics(self, self._report)
        self._worker = Worker()
        self.every(0.05, self._exchange_work)
        if settings.transform_publish_period:
            self.every(settings.transform_publish_period, self._publish_transform)
        if settings.map_save_period:
            self.every(settings.map_save_period, self._save)

    def close(self) -> None:
        if self._save():
            self.get_logger().info(self._map_status.message)
        self._worker.close()

    def _on_odometry(self, time: float, x: float, y: float, yaw: float) -> None:
        if self._tracker.intake.rewound:
            self.get_logger().warning("time went back, as when a bag loops: starting again")
            self._restart(self._tracker.known)
        if self._tracker.add_odometry(time, x, y, yaw):
            self._publish_pose(time)
            if time >= self._valid_until:  # the first message, or a replay that outruns the timer
                self._publish_transform()
            self._exchange_work()

    def _exchange_work(self) -> None:
        if (outcome := self._worker.poll()) is not None:
            self._tracker.adopt(outcome)
        if self._worker.idle and (job := self._tracker.job()):
            self._worker.submit(job)

    def _publish_pose(self, time: float) -> None:
        if belief := self._tracker.belief:
            message = PoseWithCovarianceStamped()
            covariance = np.zeros((6, 6))
            set_header(message.header, time, self._settings.map_frame)
            set_planar(
                message.pose.pose.position, message.pose.pose.orientation, belief.xy, belief.yaw
            )
            covariance[PLANAR] = self._tracker.pose_covariance()
            message.pose.covariance = covariance.ravel()
            self._pose.publish(message)

    def _publish_transform(self) -> None:
        settings = self._settings
        correction = self._tracker.correction
        odometry = self._tracker.intake.reported
        if not settings.transform_publish_period or correction is None or odometry is None:
            return
        stamp = max(self._sources.odometry_time(), odometry.time) + settings.transform_timeout
        if stamp > 0:
            self._valid_until = stamp
            frames = settings.map_frame, settings.odom_frame
            shift = complex(*correction.translation)
            self._tf.publish(transform(make, stamp, *frames, shift, correction.yaw))

    def _save(self) -> bool:
        if self._tracker.localize or self._tracker.belief is None:
            return False
        try:
            path = self._store.save(self._tracker.beacon_map(), self._tracker.confirms_known_map)
            self._map_status = Status("map", OK, f"saved to {path}")
        except InputError as error:
            self._map_status = Status("map", ERROR, f"not saved: {error}")
            self.get_logger().error(self._map_status.message)
        return self._map_status.level == OK

    def _restart(self, known: BeaconMap) -> None:
        self._save()
        self._store.disown()
        self._tracker.known, self._valid_until = known, 0.0
        self._tracker.reset()

    def _on_save_map(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = self._save()
        response.message = self._map_status.message
        if self._tracker.localize:
            response.message = "the map does not change in localization mode"
        elif self._tracker.belief is None:
            response.message = f"there is no new map to save: {self._tracker.waiting_for}"
        return response

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        localize = self._tracker.localize
        self._restart(self._tracker.known if localize else self._survey)
        response.success = True
        response.message = "searching the map" if localize else "starting a new map"
        return response

    def _report(self) -> Iterator[Status]:
        yield input_status(self._sources, self._tracker, self._settings)
        yield self._map_status
        yield from tracker_statuses(self._tracker)


def main() -> int:
    return run(RangeSlam)


if __name__ == "__main__":
    raise SystemExit(main())
