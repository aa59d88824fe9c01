"""A camera or recorder that hangs saves its last picture again, under positions that the picture does not show.

Pictures are compared by the grain of their road, so a clock burnt into them, or fresh noise, makes no difference.
"""

import numpy as np
import pandas as pd

from crackkit.frames.signature import Likeness
from crackkit.locate.sharing import LEAST_NEW

BUFFERS = 4  # a driver that hangs may go round and round this many pictures
LOOP_FRAMES = 4  # so many repeats in a row are such a loop


def drop_frozen(frames: pd.DataFrame, notes: list[str]) -> None:
    """Mark as duplicate the frames that moved on while their picture did not. Their road is then not seen."""
    for _, own in frames[frames.status == "ok"].groupby("camera"):
        origin = _origins(own)
        moved_m = abs(own.along_m.to_numpy() - own.along_m.to_numpy()[origin])
        frozen = moved_m > LEAST_NEW * own.length_m
        frames.loc[own.index[frozen], ["status", "reason"]] = "duplicate", "a copy of the picture before"
        # Less than this is the drift of a position at a stop, and leaves no road to drive again.
        if len(lost := own.image[moved_m > own.length_m / 2]):
            notes.append(
                f"The picture froze while the position ran on, first at {lost.iloc[0]}. "
                f"The road of {len(lost):,} frames is not seen."
            )


def shows_other_road(frames: pd.DataFrame, lags: np.ndarray) -> np.ndarray:
    """For each of one camera's frames and each lag, whether the frame that many later shows road well apart from it."""
    likeness, place = Likeness.of(frames.signature), np.arange(len(frames))
    along_m, apart_m = frames.along_m.to_numpy(), frames.length_m.to_numpy() / 4
    others = (place + lags[:, None]).clip(0, len(frames) - 1)
    return np.column_stack(
        [(abs(along_m[other] - along_m) > apart_m) & ~likeness.same(place, other) for other in others]
    )


def _origins(frames: pd.DataFrame) -> np.ndarray:
    """For each of one camera's frames, the place of the frame that first showed its picture: most often its own."""
    likeness, place = Likeness.of(frames.signature), np.arange(len(frames))
    lag = np.zeros(len(frames), int)
    for buffers in range(BUFFERS, 0, -1):
        again = (place >= buffers) & likeness.same(place, (place - buffers).clip(0))
        run = np.cumsum(~again)
        in_a_row = np.bincount(run, again)[run]
        lag[again & (in_a_row >= _fewest_repeats(buffers, frames.signature[~again]))] = buffers

    # A creeping vehicle's pictures are each like the last, but drift away from the first.
    origin = place.copy()
    for here in np.flatnonzero(lag):
        if likeness.same(here, origin[here - lag[here]]):
            origin[here] = origin[here - lag[here]]
    return origin


def _fewest_repeats(buffers: int, others: pd.Series) -> int:
    """A trial survey that was put together from a few files may well have one of them twice running."""
    return LOOP_FRAMES if buffers > 1 or others.duplicated().mean() > 1 / 4 else 1
