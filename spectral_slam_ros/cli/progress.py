"""What the commands show while they work."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(description: str, **style: Any) -> Any:
    """A bar on standard error that appears only if the work takes a while."""
    return tqdm(
        desc=description,
        delay=1.0,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        leave=False,
        **style,
    )


class Stages:
    """Shows the stage that long work has reached, when called with its name."""

    def __enter__(self) -> "Stages":
        self._bar = progress_bar("", bar_format="{elapsed} {desc}", miniters=0)
        return self

    def __call__(self, stage: str) -> None:
        self._bar.set_description_str(stage, refresh=False)
        self._bar.update()

    def __exit__(self, *_: object) -> None:
        self._bar.close()
