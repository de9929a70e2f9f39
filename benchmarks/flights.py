"""Simulated drones, walks and carts: the measures of `troubles`, in three dimensions"""

from argparse import Namespace

from benchmarks import troubles
from spectral_slam_ros.sim.flights import FLIGHTS


def run(options: Namespace) -> None:
    troubles.run(options, FLIGHTS)
