"""Range-only SLAM and predictive models by spectral learning, for ROS 2 and plain Python."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `spectral-slam --help` does not wait for NumPy.
_HOMES = {
    "BeaconMap": "slam.beacon_map",
    "InputError": "errors",
    "NotObservable": "errors",
    "RangeLog": "slam.log",
    "SlamSettings": "slam.settings",
    "Solution": "slam.solution",
    "SourceSettings": "formats.source_settings",
    "Tracker": "slam.tracker",
    "World": "sim.beacons",
    "Agent": "planning.agent",
    "Experience": "psr.experience",
    "LearnSettings": "psr.settings",
    "PlanSettings": "planning.settings",
    "OnlineFactorization": "slam.online_factorization",
    "OnlineLearner": "psr.online",
    "RobotSettings": "psr.settings",
    "ValueSettings": "planning.settings",
    "estimate_values": "planning.policy_evaluation",
    "learn": "psr.learning",
    "load_agent": "formats.archive",
    "load_model": "formats.archive",
    "plan": "planning.planner",
    "read_experience": "formats.experiences",
    "read_pomdp": "formats.pomdp",
    "save_model": "formats.archive",
    "save_policy": "formats.archive",
    "factor_ranges": "slam.factorization",
    "load_map": "formats.map_yaml",
    "position_error": "slam.scoring",
    "read_log": "formats.logs",
    "read_survey": "formats.survey",
    "read_truth": "formats.logs",
    "save_map": "formats.map_yaml",
    "simulate": "sim.beacons",
    "solve": "slam.solver",
    "track": "slam.replay",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
