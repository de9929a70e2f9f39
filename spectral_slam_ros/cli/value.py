"""Estimate the discounted reward that follows each step of some experience."""

from argparse import ArgumentParser, Namespace

from spectral_slam_ros.cli.inputs import add_experience, recording_from
from spectral_slam_ros.cli.options import add_output, add_settings, settings_from
from spectral_slam_ros.planning.settings import ValueSettings


def configure(parser: ArgumentParser) -> None:
    add_output(parser, "OUT.npy", "gets a value for each step")
    add_settings(parser, "estimating", ValueSettings)
    add_experience(parser)


def run(options: Namespace) -> None:
    from spectral_slam_ros.formats.npz import save_array
    from spectral_slam_ros.planning.policy_evaluation import estimate_values

    values = estimate_values(recording_from(options)[0], settings_from(options, ValueSettings))
    save_array(options.output, values)
    print(f"{len(values)} values, with a mean of {values.mean():.4g}, written to {options.output}")
