"""The one rule by which rival explanations are told apart: a Bayes factor, and a margin."""

import numpy as np

from spectral_slam_ros.arrays import Array

MARGIN = 7.5  # the log Bayes factor that decides; any closer rival is an ambiguity


def rank(log_evidences: Array) -> tuple[int, Array]:
    """The best explanation, and the others that are within the margin of it."""
    best = int(np.argmax(log_evidences))
    close = np.flatnonzero(log_evidences >= log_evidences[best] - MARGIN)
    return best, close[close != best]
