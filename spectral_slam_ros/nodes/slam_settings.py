"""The parameters of the SLAM nodes, beyond those that they share with the commands."""

from dataclasses import dataclass

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.settings import Settings, setting


@dataclass(frozen=True)
class RangeSlamSettings(Settings):
    """Where slam_toolbox has a parameter of the same meaning, this has its name."""

    map_frame: str = setting("map", "The frame of the map")
    odom_frame: str = setting("odom", "The frame of the odometry")
    base_frame: str = setting("base_link", "The robot's frame, whose pose the odometry gives")
    map_save_period: float = setting(
        30.0, "Time between saves; 0 saves only on request and at shutdown", "s", (0, 1e6)
    )
    transform_publish_period: float = setting(
        0.02, "Time between transforms; 0 turns them off", "s", (0, 60)
    )
    transform_timeout: float = setting(0.2, "How far each transform is post-dated", "s", (0, 60))
    initial_pose: tuple[float, ...] = setting(
        (),
        "Where the robot starts, as x, y and yaw, unless its last pose fits; AMCL's "
        "initial_pose.x, .y and .yaw do the same",
    )
    set_initial_pose: bool = setting(True, "Whether to use initial_pose")
    autostart: bool = setting(True, "Whether the node configures and activates itself")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({self.map_frame, self.odom_frame, self.base_frame, ""}) < 4:
            raise InputError("map_frame, odom_frame and base_frame must be three different names")
        if len(self.initial_pose) not in (0, 3, 4):
            raise InputError(f"initial_pose needs x, y and yaw, not {list(self.initial_pose)}")


@dataclass(frozen=True)
class PlayerSettings(Settings):
    log: str = setting("plaza1", "The LOG to play, or a simulated drone or walk")
    rate: float = setting(1.0, "Speed, in multiples of real time", "", (0.01, 1000))
    publish_clock: bool = setting(
        True, "Publish /clock; if false, the stamps start at the present time"
    )
    wait_for_listeners: bool = setting(True, "Start only once its topics have a subscriber")
    linger: bool = setting(False, "Stay up after the end, so that RViz keeps its picture")
