"""The noise levels of the sensors. They are learned from each log, and saved with its map."""

from dataclasses import dataclass

FINEST_NOISE = 1e-7  # of the typical range: keeps the weights finite on exact data


@dataclass(frozen=True)
class Noise:
    """Standard deviations. Odometry errors are random walks, so they grow with a square root."""

    range: float  # m
    step_per_metre: float  # m / sqrt(m), on each axis
    step_per_radian: float  # m / sqrt(rad): wheels slip in turns
    turn_per_second: float  # rad / sqrt(s)
    turn_per_radian: float  # rad / sqrt(rad)

    @staticmethod
    def first_guess(range_noise: float, length: float, duration: float, jitter: float) -> "Noise":
        """Odometry that drifts by about the range noise over a stretch of this length and time.

        The heading's noise is at least its `jitter`, or a straight drive would seem to turn.
        """
        turn = range_noise / length
        step = range_noise / length**0.5 / 3
        wander = max(turn * (3 / duration) ** 0.5, jitter)
        return Noise(range_noise, step, range_noise / 8, wander, turn / 2)
