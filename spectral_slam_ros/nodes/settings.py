"""The parameters of the nodes, beyond those that they share with the commands."""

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

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({self.map_frame, self.odom_frame, self.base_frame, ""}) < 4:
            raise InputError("map_frame, odom_frame and base_frame must be three different names")


@dataclass(frozen=True)
class PlayerSettings(Settings):
    log: str = setting("plaza1", "The LOG to play")
    rate: float = setting(1.0, "Speed, in multiples of real time", "", (0.01, 1000))
    publish_clock: bool = setting(
        True, "Publish /clock; if false, the stamps start at the present time"
    )
    wait_for_listeners: bool = setting(True, "Start only once odom and ranges have a subscriber")
    linger: bool = setting(False, "Stay up after the end, so that RViz keeps its picture")


@dataclass(frozen=True)
class LearnerSettings(Settings):
    model_file: str = setting(
        "",
        "Where to save the model; one that exists is published at start. If empty, "
        "a new file in psr_learner/ under ROS_HOME (~/.ros)",
    )
    first_lesson: int = setting(
        1000, "Steps before it first learns unasked; 0 learns only on request", within=(0, 1e9)
    )
    growth: float = setting(
        1.5,
        "It learns again when the steps have grown by this factor; an online model, "
        "every first_lesson steps",
        within=(1.01, 100),
    )
    max_steps: int = setting(
        100_000, "Steps that are remembered; older ones are forgotten", within=(100, 2e6)
    )


@dataclass(frozen=True)
class PlannerSettings(Settings):
    enabled: bool = setting(False, "Whether it may move the robot from the start; see ~/enable")
    explore: bool = setting(
        False, "Whether it wanders, once enabled, in place of following its policy; see ~/explore"
    )
    explore_steps: int = setting(
        0, "Exploring ends by itself after this many steps; 0 never", within=(0, 1e9)
    )
    max_speed: float = setting(0.3, "No command is faster", "m/s", (0, 100))
    max_turn_rate: float = setting(1.0, "No command turns faster", "rad/s", (0, 100))
    stop_distance: float = setting(
        0.35, "A laser return this near, ahead, vetoes forward motion", "m", (0, 100)
    )
    stop_angle: float = setting(
        0.8, "How far to each side of the laser's x axis counts as ahead", "rad", (0, 3.15)
    )
    sensor_timeout: float = setting(
        1.0, "It stops if the images, or a laser it has heard, pause this long", "s", (0.05, 600)
    )
    repeat_period: float = setting(
        0.0,
        "Repeats the command within a step, for a base with a watchdog; 0 does not",
        "s",
        (0, 60),
    )
    stamped: bool = setting(False, "Publish TwistStamped in place of Twist")
    base_frame: str = setting("base_link", "The frame of a TwistStamped")


@dataclass(frozen=True)
class SimulatorSettings(Settings):
    unit: float = setting(0.1, "The length of one unit of the arena", "m", (1e-3, 100))
    step_period: float = setting(0.5, "Simulated time between two frames", "s", (0.001, 60))
    lockstep: bool = setting(False, "Take one step for each command, as fast as they come")
    lockstep_steps: int = setting(
        0, "After this many steps it slows to real time; 0 never", within=(0, 1e9)
    )
    seed: int = setting(0, "Of the start and the noise", within=(0, 2**31))
