"""The array type of the annotations. Docstrings give the shapes."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
