"""Predict each observation of some experience from those before it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from spectral_slam_ros.cli.options import add_experience, add_plot, recording_from


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.npy")
    parser.add_argument(
        "--horizon", type=int, default=1, metavar="H", help="row t sees the observations up to t-H"
    )
    add_plot(
        parser, "the error against the horizon, up to H or 10, beside the Mean and Last baselines"
    )
    add_experience(parser)


def run(options: Namespace) -> None:
    from spectral_slam_ros.formats.archive import check_columns, load_model
    from spectral_slam_ros.formats.experiences import column_order
    from spectral_slam_ros.formats.npz import save_array

    model = load_model(options.model)
    experience = recording_from(options)[0]
    check_columns(options.model, column_order(options.experience))
    predictions = model.predict(experience, options.horizon)
    save_array(options.output, predictions)
    print(f"{len(predictions)} predictions written to {options.output}")
    if options.plot:
        from spectral_slam_ros.formats.files import write_bytes
        from spectral_slam_ros.plots.horizon import error_by_horizon

        write_bytes(options.plot, error_by_horizon(model, experience, max(options.horizon, 10)))
