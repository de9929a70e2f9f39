"""The unknowns other than the robot's state, as named blocks of one vector."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.vectors import Vector


@dataclass(frozen=True, eq=False)
class Term:
    """One kind of parameter, declared beside the model that uses it.

    With no `deviation`, it stays at its prior mean unless the evidence favours estimating it.
    A scalar term of the robot is saved in the field of `Calibration` that has its name.
    """

    name: str
    per_beacon: bool = False
    vector: bool = False  # whether it has a component for each dimension
    default: float = 0.0
    deviation: float = 0.0  # of the Gaussian prior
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
    """Where each term lies in the vector."""

    def __init__(self, terms: Iterable[Term], ids: tuple[str, ...], dimension: int) -> None:
        self.ids, self.dimension = ids, dimension
        self.terms = tuple(terms)
        self.size = 0
        self._blocks: dict[str, Block] = {}  # by name, so that a layout survives pickling
        for term in self.terms:
            shape = dimension if term.vector else 1, len(ids) if term.per_beacon else 1
            self._blocks[term.name] = Block(self.size, *shape)
            self.size += math.prod(shape)

    def __getitem__(self, term: Term) -> Block:
        return self._blocks[term.name]

    def __contains__(self, term: Term) -> bool:
        return term.name in self._blocks

    def columns(self, term: Term, beacon: Numbers = 0) -> list[Numbers]:
        """Of each component of a term, for one beacon or an array of them."""
        start, size, count = self._blocks[term.name]
        first = start + beacon if term.per_beacon else start
        return [first + component * count for component in range(size)]

    @cached_property
    def lowest(self) -> Array:
        return self.filled("lowest").values

    def filled(self, field: str) -> "Parameters":
        """Each parameter at one field of its term."""
        sizes = [block.size * block.count for block in self._blocks.values()]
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

    def scalar(self, term: Term, beacon: Numbers = 0) -> Numbers:
        """A float for one beacon or for the robot, an array for an array of beacons."""
        column = self.layout[term].start + beacon
        return self.values.item(column) if isinstance(column, int) else self.values[column]

    def vector(self, term: Term, beacon: Numbers = 0) -> Vector:
        block = self[term]
        return block[:, beacon].tolist() if isinstance(beacon, int) else block.take(beacon, axis=1)

    def copy(self) -> "Parameters":
        return Parameters(self.layout, self.values.copy())

    def within(self, other: "Parameters") -> "Parameters":
        """These values, then another's for the beacons that have since joined the list."""
        longer = other.copy()
        for term in self.layout.terms:
            longer[term][..., : self.layout[term].count] = self[term]
        return longer


class Jacobian(NamedTuple):
    """The derivatives of one residual. Each is a float, or an array with one for each row."""

    state: list[Numbers]  # by each component of the state, or of two states in a row
    parameters: list[tuple[Term, Vector]]  # by each component of a term; repeats add up
