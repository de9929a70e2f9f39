"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str], object]  # is told the name of each stage
Tally = Callable[[int], object]  # is told how many more items are done


def quiet(_: object) -> None:
    """Serves as either, where nobody is watching."""
