"""The ground size of a pixel, and of the units that are not metric."""

import re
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
        """From one number, a pair, or text: X, XxY, or X,Y where the comma cannot be a decimal one.

        >>> Scale.of("2x2"), Scale.of("1.5,4")
        (Scale(across_mm=2.0, down_mm=2.0), Scale(across_mm=1.5, down_mm=4.0))
        """
        parts = _parts_of(value) if isinstance(value, str) else value if isinstance(value, Sequence) else [value]
        try:
            sizes = [float(part) for part in parts]
        except (TypeError, ValueError):
            sizes = []
        if len(sizes) not in (1, 2) or not all(FINEST_MM <= size <= COARSEST_MM for size in sizes):
            raise CrackkitError(
                f"The scale {value!r} is not millimetres per pixel. Give one number from {FINEST_MM:g} to "
                f"{COARSEST_MM:g}, such as 2.3, or two for across and down, such as 1x4."
            )
        return cls(sizes[0], sizes[-1])


def _parts_of(text: str) -> list[str]:
    if bare := re.fullmatch(r"\s*(\d+)\s*,\s*(\d+)\s*", text):
        first, second = bare.groups()
        raise CrackkitError(
            f"The scale {text!r} can be read in two ways. Write {first}.{second} for one number of millimetres per "
            f"pixel, or {first}x{second} for {first} across the picture and {second} down it."
        )
    parts = re.split("[xX\N{MULTIPLICATION SIGN}]", text)
    return [part.replace(",", ".") for part in parts] if len(parts) > 1 else text.split(",")
