"""Range-only SLAM and predictive models by spectral learning, for ROS 2 and plain Python."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `spectral-slam --help` does not wait for NumPy.
_HOMES = {
    "BeaconMap": "slam.data.beacon_map",
    "InputError": "errors",
    "NotObservable": "errors",
    "RangeLog": "slam.data.log",
    "SlamSettings": "slam.data.settings",
    "Solution": "slam.data.solution",
    "SourceSettings": "formats.source_settings",
    "Tracker": "slam.online.tracker",
    "World": "sim.worlds",
    "Agent": "planning.agent",
    "Experience": "psr.experience",
    "LearnSettings": "psr.settings",
    "PlanSettings": "planning.settings",
    "OnlineFactorization": "slam.init.online_factorization",
    "OnlineLearner": "psr.online",
    "RobotSettings": "psr.settings",
    "ValueSettings": "planning.settings",
    "collect": "sim.gym",
    "evaluate": "sim.gym",
    "estimate_values": "planning.policy_evaluation",
    "learn": "psr.learning",
    "load_agent": "formats.archive",
    "load_model": "formats.archive",
    "plan": "planning.planner",
    "read_experience": "formats.experiences",
    "read_pomdp": "formats.pomdp",
    "save_model": "formats.archive",
    "save_policy": "formats.archive",
    "factor_ranges": "slam.init.factorization",
    "load_map": "formats.map_yaml",
    "position_error": "slam.data.scoring",
    "read_log": "formats.logs",
    "read_survey": "formats.survey",
    "read_truth": "formats.logs",
    "save_map": "formats.map_yaml",
    "simulate": "sim.beacons",
    "solve": "slam.solver",
    "track": "slam.online.replay",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
