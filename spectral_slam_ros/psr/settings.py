"""What a user may tell the learners. A 0 leaves the choice to the data."""

from dataclasses import dataclass

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.settings import Settings, setting

KINDS = ("visual", "discrete", "feature", "kernel", "online", "kalman", "narx")


@dataclass(frozen=True)
class LearnSettings(Settings):
    model: str = setting(
        "auto", "The kind of model; auto follows the data", choices=("auto", *KINDS)
    )
    rank: int = setting(0, "The size of the state; 0 chooses it", within=(0, 500))
    window: int = setting(
        0, "Steps in a test, and for some models in a history; 0 chooses", within=(0, 200)
    )
    polish: bool = setting(
        True, "discrete, visual: also try EM and cloned states, and keep what predicts best"
    )
    features: str = setting(
        "fourier",
        "visual: random Fourier features, or the thesis's recipe",
        choices=("fourier", "centres"),
    )
    feature_count: int = setting(
        0, "feature, online: random Fourier features; 0 chooses", within=(0, 1e6)
    )
    stable: bool = setting(
        True, "kalman: keep the dynamics stable, unless ample data shows that they are not"
    )
    image_size: int = setting(
        16, "Images are averaged down to at most this many pixels a side", within=(1, 48)
    )
    seed: int = setting(0, "Of the random features and clusters", within=(0, 2**31))


@dataclass(frozen=True)
class RobotSettings(Settings):
    """How a robot's messages become steps, live or from a bag."""

    step_period: float = setting(0.5, "The length of a step", "s", (0.001, 60))
    velocities: tuple[float, ...] = setting(
        (0.2, 0.0, 0.2, 0.5236, 0.2, -0.5236, 0.0, 0.0, 0.0, 0.5236, 0.0, -0.5236),
        "The actions, each as a forward and an angular speed", "m/s and rad/s", (-100, 100),
    )  # fmt: skip
    continuous_actions: bool = setting(
        False, "Learn from the speeds themselves; such a model predicts, but cannot plan"
    )
    goal_image: str = setting(
        "",
        "A picture of the goal. Frames that match it are rewarded, and planned for",
    )
    goal_tolerance: float = setting(
        0.08,
        "How far a frame may be from that picture, as a share of full brightness",
        within=(0, 1),
    )
    collision_cost: float = setting(
        100.0, "Of a step that is blocked; the goal is worth 1000", within=(0, 1e6)
    )
    image_topic: str = setting(
        "image",
        "Images, raw or compressed, or the vector sensor. "
        "A bag without the default uses its only one",
    )
    command_topic: str = setting("cmd_vel", "Twist or TwistStamped; likewise")
    reward_topic: str = setting("reward", "Float64")
    sensor_type: str = setting("", "In place of images, a message type such as sensor_msgs/msg/Imu")
    sensor_fields: tuple[str, ...] = setting(
        (), "Paths to its numbers, such as angular_velocity.z or position[]"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.velocities or len(self.velocities) % 2:
            raise InputError("velocities needs a forward and an angular speed for each action")
        paired = bool(self.sensor_type) == bool(self.sensor_fields)
        if not paired or self.sensor_type.count("/") not in (0, 2):
            raise InputError("sensor_type, as package/msg/Type, and sensor_fields go together")
