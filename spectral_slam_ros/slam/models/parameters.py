"""The unknowns other than the robot's state, as named blocks of one vector."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.vectors import Vector


class Term(NamedTuple):
    """One kind of parameter, declared beside the model that uses it.

    With no `deviation`, it stays at its prior mean. If it has a `largest` size, the evidence may
    still favour estimating it. A scalar term of the robot is saved in the field of `Calibration`
    that has its name.
    """

    name: str
    per: str = ""  # "beacon" or "tag", if each has its own
    vector: bool = False  # whether it has a component for each dimension
    default: float = 0.0
    deviation: float = 0.0  # of the Gaussian prior
    largest: float = 0.0  # the widest prior deviation to try
    lowest: float = -math.inf


class Block(NamedTuple):
    """Component c of item i is at  start + c * count + i."""

    start: int
    size: int
    count: int  # type: ignore[assignment]

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.size * self.count)


class Layout:
    """Where each term lies in the vector, and the constants that the parameters refer to."""

    def __init__(
        self,
        terms: Iterable[Term],
        ids: tuple[str, ...],
        dimension: int,
        given_heights: Mapping[str, float],
        epoch: float,
        tags: tuple[str, ...] = ("",),
    ) -> None:
        self.ids, self.tags, self.dimension = ids, tags, dimension
        self.given_heights = (
            given_heights  # above the floor; in space, they are coordinates instead
        )
        self.epoch = epoch  # the time at which the range delay holds
        self._heights = [
            (given_heights.get(name, 0.0), float(name in given_heights)) for name in ids
        ]
        self.terms = tuple(terms)
        self.size = 0
        self.blocks: dict[str, Block] = {}
        counts = {"": 1, "beacon": len(ids), "tag": len(tags)}
        for term in self.terms:
            shape = dimension if term.vector else 1, counts[term.per]
            self.blocks[term.name] = Block(self.size, *shape)
            self.size += math.prod(shape)

    def __getitem__(self, term: Term) -> Block:
        return self.blocks[term.name]

    def columns(self, term: Term, beacon: Numbers = 0, tag: Numbers = 0) -> list[Numbers]:
        """Of each component of a term, for one range or an array of them."""
        start, size, count = self.blocks[term.name]
        first = start + (beacon if term.per == "beacon" else tag if term.per else 0)
        return [first + component * count for component in range(size)]

    def heights(self, beacon: Numbers) -> Vector:
        """The z that was given for one beacon or an array of them, and whether it was."""
        if isinstance(beacon, int):
            return self._heights[beacon]
        return np.array(self._heights).T.take(beacon, axis=1) if self.given_heights else (0.0, 0.0)

    @cached_property
    def lowest(self) -> Array:
        return self.filled("lowest").values

    def filled(self, field: str) -> "Parameters":
        """Each parameter at one field of its term."""
        sizes = [block.size * block.count for block in self.blocks.values()]
        return Parameters(self, np.repeat([getattr(t, field) for t in self.terms], sizes))


@dataclass
class Parameters:
    layout: Layout
    values: Array

    @property
    def ids(self) -> tuple[str, ...]:
        return self.layout.ids

    def __getitem__(self, term: Term) -> Array:
        """A view: (d, count) of a vector term, else (count,)."""
        block = self.layout[term]
        values = self.values[block.columns]
        return values.reshape(block.size, block.count) if term.vector else values

    def __setitem__(self, term: Term, value: Numbers) -> None:
        self[term][:] = value

    def scalar(self, term: Term, item: Numbers = 0) -> Numbers:
        """A float for the robot or for one beacon or tag, and an array for an array of them."""
        column = self.layout.blocks[term.name].start + item
        return self.values.item(column) if isinstance(column, int) else self.values[column]

    def vector(self, term: Term, item: Numbers = 0) -> Vector:
        block = self[term]
        return block[:, item].tolist() if isinstance(item, int) else block.take(item, axis=1)

    def copy(self) -> "Parameters":
        return Parameters(self.layout, self.values.copy())

    def within(self, other: "Parameters") -> "Parameters":
        """These values, then another's for the beacons and tags that have since joined."""
        longer = other.copy()
        for term in self.layout.terms:
            longer[term][..., : self.layout[term].count] = self[term]
        return longer


class Jacobian(NamedTuple):
    """The derivatives of one residual. Each is a float, or an array with one for each row."""

    state: list[Numbers]  # by each component of the state, or of two states in a row
    parameters: list[tuple[Term, Vector]]  # by each component of a term; repeats add up
