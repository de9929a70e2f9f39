"""What carries the tags, as far as the estimator has to know."""

from collections.abc import Mapping
from dataclasses import dataclass, field

LeverArms = Mapping[str, tuple[float, float, float]]  # by tag, in the body's frame


@dataclass(frozen=True)
class Vehicle:
    has_odometry: bool = True
    tags: tuple[str, ...] = ("",)  # a lone tag needs no name
    lever_arms: LeverArms = field(default_factory=dict)  # those that are given
    climb: float = 0.0  # between the odometry's lowest and highest z

    @property
    def has_heading(self) -> bool:
        """Whether anything shows which way it faces."""
        return self.has_odometry or len(self.tags) > 1
