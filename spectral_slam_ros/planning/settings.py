"""What a user may tell the planner."""

from dataclasses import dataclass

from spectral_slam_ros.settings import Settings, setting


@dataclass(frozen=True)
class PlanSettings(Settings):
    method: str = setting(
        "perseus",
        "How to plan; exact suits a handful of states",
        choices=("perseus", "pbvi", "exact"),
    )
    time_limit: float = setting(
        2.0, "Planning ends then, or when it has converged", "s", (0.001, 1e6)
    )
    discount: float = setting(
        0.0,
        "0 takes the file's; for a learned model 0.95, or 0.99 if it is of vectors",
        within=(0, 0.99999),
    )
    seed: int = setting(0, "Of all random choices", within=(0, 2**31))


@dataclass(frozen=True)
class ValueSettings(Settings):
    method: str = setting("pstd", "How to estimate", choices=("pstd", "pstd2", "lstd", "lars-td"))
    discount: float = setting(0.9, "Of each further step", within=(0, 0.99999))
    rank: int = setting(
        20, "Features that PSTD compresses to; LARS-TD selects three times as many", within=(1, 500)
    )
    window: int = setting(6, "Steps in a history and in a test", within=(1, 200))
