"""Command-line options that derive from the settings."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, TypeVar

from spectral_slam_ros.settings import Settings, describe, is_list, scalar_type

Group = TypeVar("Group", bound=Settings)


def add_params(parser: ArgumentParser) -> None:
    meaning = "the node's parameter file; options overrule it"
    parser.add_argument("--params", type=Path, metavar="YAML", help=meaning)


def add_plot(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("--plot", type=_png, metavar="PNG", help=f"draw {what}")


def add_output(parser: ArgumentParser, name: str, meaning: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=name, help=meaning)


def option_of(entry: Field[Any]) -> str:
    return "--" + entry.name.replace("_", "-")


def add_settings(parser: ArgumentParser, title: str, group: type[Settings]) -> None:
    section = parser.add_argument_group(title)
    for entry in fields(group):
        shown = entry.default
        default = " ".join(map(str, shown)) if isinstance(shown, tuple) else shown
        form: dict[str, Any] = {"action": BooleanOptionalAction}
        if entry.type is not bool:
            form = {"type": scalar_type(entry), "nargs": "+" if is_list(entry) else None}
            form["metavar"] = entry.name.rpartition("_")[2].upper()
        meaning = describe(entry) + (f". Default: {default}" if default != "" else "")
        section.add_argument(option_of(entry), default=SUPPRESS, help=meaning, **form)


def settings_from(options: Namespace, group: type[Group]) -> Group:
    """The defaults, overruled by the driver preset, then the parameter file, then the options."""
    from spectral_slam_ros.formats.parameter_file import driver_preset, read_parameters

    values, driver = {}, getattr(options, "driver", None)
    for path in filter(None, [driver and driver_preset(driver), getattr(options, "params", None)]):
        values.update(read_parameters(path, group))
    names = {entry.name for entry in fields(group)}
    values.update({name: value for name, value in vars(options).items() if name in names})
    return group(**values)


def _png(name: str) -> Path:
    if not name.lower().endswith(".png"):
        raise ArgumentTypeError(f"the picture is a PNG, so {name} should end in .png")
    return Path(name)
