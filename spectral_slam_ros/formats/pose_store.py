"""Where range_slam keeps a robot's last pose: under ROS_HOME, for each node and map."""

import json
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

import numpy as np

from spectral_slam_ros.formats.files import write_bytes
from spectral_slam_ros.formats.store import ros_home
from spectral_slam_ros.slam.data.beacon_map import Calibration
from spectral_slam_ros.slam.init.relocalization import Hint
from spectral_slam_ros.slam.online.last_pose import LastPose
from spectral_slam_ros.slam.online.odometer import Pose


class PoseStore:
    def __init__(self, robot: str, map_name: str) -> None:
        site = sha256(bytes(Path(map_name).expanduser().resolve())).hexdigest()[:12]
        self.path = ros_home() / "range_slam/last_pose" / robot.strip("/") / f"{site}.json"

    def load(self) -> LastPose | None:
        """None if there is none that can be read: the robot then only has to be found afresh."""
        try:
            saved = json.loads(self.path.read_bytes())
            pose = saved["pose"] and Hint(**{k: float(v) for k, v in saved["pose"].items()})
            x, y, z, yaw = map(float, saved["odometry"])
            calibration = Calibration(**{k: float(v) for k, v in saved["calibration"].items()})
            scales = calibration.wheel_scale, calibration.turn_scale
            sound = np.isfinite([*(pose or ()), x, y, z, yaw, *asdict(calibration).values()]).all()
            last = LastPose(pose, Pose(0.0, [x, y, z], yaw), bool(saved["still"]), calibration)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None
        return last if sound and min(scales) > 0 else None

    def save(self, last: LastPose) -> None:
        document = {
            "pose": last.pose and last.pose._asdict(),
            "odometry": [*last.odometry.position, last.odometry.yaw],
            "still": last.still,
            "calibration": asdict(last.calibration),
        }
        write_bytes(self.path, json.dumps(document, indent=2).encode())
