"""What the commands show while they work."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from tqdm import tqdm

from spectral_slam_ros.progress import Progress


class ProgressBar(tqdm):
    """On standard error, and only if the work takes a while. Humble's tqdm has no `delay`."""

    def __init__(self, description: str, **style: Any) -> None:
        interval = 0.2 if sys.stderr.isatty() else 10
        self._due = monotonic() + max(interval, 1)
        super().__init__(desc=description, mininterval=interval, leave=False, **style)

    def display(self, *arguments: Any, **named: Any) -> Any:
        return monotonic() > self._due and super().display(*arguments, **named)


@contextmanager
def stages() -> Iterator[Progress]:
    """Shows the stage that long work has reached."""
    with ProgressBar("", bar_format="{elapsed} {desc}", miniters=0) as bar:

        def show(stage: str) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update()

        yield show
