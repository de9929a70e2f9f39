"""Learn a predictive model from experience."""

from argparse import ArgumentParser, Namespace
from time import perf_counter

from spectral_slam_ros.cli.inputs import add_experience, recording_from
from spectral_slam_ros.cli.options import add_output, add_plot, add_settings, settings_from
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.psr.settings import LearnSettings


def configure(parser: ArgumentParser) -> None:
    add_output(parser, "MODEL", "the .npz file to write")
    add_plot(parser, "the state space of a model that can plan, as the thesis's Figure 8.1")
    add_settings(parser, "learning", LearnSettings)
    add_experience(parser)


def run(options: Namespace) -> None:
    from spectral_slam_ros.cli.progress import stages
    from spectral_slam_ros.formats.archive import save_model
    from spectral_slam_ros.psr.learning import learn

    settings = settings_from(options, LearnSettings)
    with stages() as stage:
        experience, robot = recording_from(options, settings.image_size)
        started = perf_counter()
        model = learn(experience, settings, stage, robot)
    seconds = perf_counter() - started
    save_model(options.output, model)
    print(
        f"{model.summary()}, from {len(experience)} steps in {seconds:.2f} s, "
        f"written to {options.output}"
    )
    if experience.columns:
        print(f"observations, then actions: {', '.join(experience.columns)}")
    if options.plot:
        from spectral_slam_ros.formats.files import write_bytes
        from spectral_slam_ros.plots.state_space import state_space

        if not model.can_plan:
            raise InputError("--plot draws a model that can plan; for this one, try predict --plot")
        route = model.filter(experience[: min(experience.remaining[0] + 1, 60)])[1:]
        write_bytes(options.plot, state_space(model, route))
