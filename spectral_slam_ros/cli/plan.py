"""Plan in a learned model or a .pomdp file. Ctrl-C keeps the best policy so far."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from time import perf_counter

from spectral_slam_ros.cli.options import add_output, add_plot, add_settings, settings_from
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning.settings import PlanSettings
from spectral_slam_ros.psr.settings import RobotSettings


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL_OR_POMDP", help="from learn, or a .pomdp file"
    )
    add_output(parser, "POLICY", "the .npz file to write; it carries the model")
    add_plot(parser, "the state space and its values, as the thesis's Figure 8.1")
    parser.add_argument(
        "--goal-image", "--goal", type=Path, metavar="PICTURE", dest="goal",
        help="plan to see this, in place of a visual model's learned rewards",
    )  # fmt: skip
    parser.add_argument(
        "--goal-tolerance", type=float, default=RobotSettings.goal_tolerance, metavar="SHARE",
        help="how far a view may be from that picture, as a share of full brightness",
    )  # fmt: skip
    add_settings(parser, "planning", PlanSettings)


def run(options: Namespace) -> None:
    from spectral_slam_ros.cli.progress import stages
    from spectral_slam_ros.formats.archive import load_model, save_policy
    from spectral_slam_ros.formats.images import read_picture
    from spectral_slam_ros.planning.planner import plan

    settings = settings_from(options, PlanSettings)
    model = load_model(options.model)
    if options.goal:
        tolerance = RobotSettings(goal_tolerance=options.goal_tolerance).goal_tolerance
        model = model.with_goal(read_picture(options.goal), tolerance)
    if model.is_learned and not model.linear.reward_range.any():
        raise InputError(
            f"{options.model} has never seen a reward, so there is nothing to plan for"
        )
    with stages() as stage:
        started = perf_counter()
        policy = plan(model, settings, stage)
        seconds = perf_counter() - started
        save_policy(options.output, policy)
    print(
        f"{len(policy.vectors)} vectors in {seconds:.2f} s ({policy.ending}), "
        f"written to {options.output}"
    )
    if policy.ending == "time limit":
        print("a longer --time-limit may find a better policy")
    standing = "as the learned model sees it" if model.is_learned else "at least"
    print(f"value at the start, {standing}: {policy.value():.6g}")
    if policy.upper is None:
        print("gap: unknown, since a model with negative probabilities has no upper bound")
    else:
        print(f"upper bound: {max(policy.upper, policy.value()):.6g}, a gap of {policy.gap:.2g}")
    mean, error = policy.simulate(settings.seed)
    print(f"return simulated in the model: {mean:.6g} +- {error:.2g} (standard error)")
    if options.plot:
        from spectral_slam_ros.formats.files import write_bytes
        from spectral_slam_ros.plots.state_space import state_space

        write_bytes(options.plot, state_space(policy.model, policy=policy))
