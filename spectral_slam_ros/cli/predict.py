"""Predict each observation of some experience from those before it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from spectral_slam_ros.cli.inputs import add_experience, recording_from
from spectral_slam_ros.cli.options import add_output, add_plot


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="from learn or plan")
    add_output(parser, "OUT.npy", "gets a row for each step")
    parser.add_argument(
        "--horizon", type=int, default=1, metavar="H", help="row t sees the observations up to t-H"
    )
    add_plot(
        parser, "the error against the horizon, up to H or 10, beside the Mean and Last baselines"
    )
    add_experience(parser)


def run(options: Namespace) -> None:
    from spectral_slam_ros.formats.archive import load_model
    from spectral_slam_ros.formats.npz import save_array

    model = load_model(options.model)
    experience = recording_from(options)[0]
    predictions = model.predict(experience, options.horizon)
    save_array(options.output, predictions)
    print(f"predictions of the shape {predictions.shape} written to {options.output}")
    if options.plot:
        from spectral_slam_ros.formats.files import write_bytes
        from spectral_slam_ros.plots.horizon import error_by_horizon

        write_bytes(options.plot, error_by_horizon(model, experience, max(options.horizon, 10)))
