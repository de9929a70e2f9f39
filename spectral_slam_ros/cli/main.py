"""The spectral-slam command. Subcommands import NumPy only when they run."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from spectral_slam_ros import __version__
from spectral_slam_ros.cli import convert, learn, plan, predict, solve, track, value
from spectral_slam_ros.errors import InputError, NotObservable
from spectral_slam_ros.threads import use_one_thread

COMMANDS = (solve, track, convert, learn, plan, predict, value)
EXIT_CODES = {InputError: 2, NotObservable: 3}


def main(arguments: Sequence[str] | None = None) -> int:
    use_one_thread()
    parser = argparse.ArgumentParser(
        prog="spectral-slam",
        description="Range-only SLAM, and predictive models to plan in, by spectral learning.",
        epilog="Exit codes: 0 done, 2 bad input, 3 the data cannot determine a map.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.configure(command)
    options = parser.parse_args(arguments)
    try:
        _protect_inputs(options)
        options.run(options)
    except (InputError, NotObservable) as error:
        print(f"spectral-slam: {error}", file=sys.stderr)
        return EXIT_CODES[type(error)]
    except MemoryError:
        print("spectral-slam: out of memory; give it more, or a smaller input", file=sys.stderr)
        return EXIT_CODES[InputError]
    except KeyboardInterrupt:
        print("spectral-slam: interrupted", file=sys.stderr)
        return 130
    return 0


def _protect_inputs(options: argparse.Namespace) -> None:
    files = {k: v for k, v in vars(options).items() if isinstance(v, Path) and os.path.isfile(v)}
    outputs = [files.pop(name) for name in ("output", "plot") if name in files]
    for output in outputs:
        if any(map(output.samefile, files.values())):
            raise InputError(f"{output} is also an input; write to another file")
