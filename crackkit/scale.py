"""The ground size of a pixel, and of the units that are not metric."""

from collections.abc import Sequence
from typing import NamedTuple

from crackkit.errors import CrackkitError

# No road camera lies outside these; a value that does is in metres, micrometres or pixels per metre.
FINEST_MM, COARSEST_MM = 0.02, 100.0
FOOT_M, MILE_M = 0.3048, 1609.344

ScaleLike = float | str | Sequence[float]


class Scale(NamedTuple):
    """Millimetres per pixel, across the picture and down it."""

    across_mm: float
    down_mm: float

    @classmethod
    def of(cls, value: ScaleLike) -> "Scale":
        """From one number, a pair, or the command line's X[,Y].

        >>> Scale.of(2), Scale.of("1.5,4")
        (Scale(across_mm=2.0, down_mm=2.0), Scale(across_mm=1.5, down_mm=4.0))
        """
        parts = value.split(",") if isinstance(value, str) else value if isinstance(value, Sequence) else [value]
        try:
            sizes = [float(part) for part in parts]
        except (TypeError, ValueError):
            sizes = []
        if len(sizes) not in (1, 2) or not all(FINEST_MM <= size <= COARSEST_MM for size in sizes):
            raise CrackkitError(
                f"The scale {value!r} is not millimetres per pixel. Give one number from {FINEST_MM:g} to "
                f"{COARSEST_MM:g}, such as 2.3, or two for across and down, such as 1.0,4.0."
            )
        return cls(sizes[0], sizes[-1])
