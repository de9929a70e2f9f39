"""What a user may tell the learners. A 0 leaves the choice to the data."""

from dataclasses import dataclass

from spectral_slam_ros.settings import Settings, setting

KINDS = ("discrete",)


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
        True, "discrete: polish the spectral answer by likelihood, if that predicts better"
    )
    seed: int = setting(0, "Of the random features and clusters", within=(0, 2**31))
