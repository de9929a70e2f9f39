"""The parameters of the PSR nodes, beyond those that they share with the commands."""

from dataclasses import dataclass

from spectral_slam_ros.settings import Settings, setting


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
    goal_reward: float = setting(
        0.0,
        "A reward of at least this is the goal, where it stops; 0 takes one near the highest that "
        "the model has seen, if most steps earn far less",
        within=(0, 1e300),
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
    stamped: bool = setting(
        False, "Always publish TwistStamped; otherwise it sends what the base subscribes to"
    )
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
