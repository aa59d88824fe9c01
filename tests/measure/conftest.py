import cv2
import numpy as np
import pandas as pd
import pytest

from crackkit.assemble.joining import join_cracks
from crackkit.measure import lines_table, measure_frame
from crackkit.scale import Scale
from crackkit.synthetic.drawing import draw_cracks
from crackkit.synthetic.pavement import asphalt, photograph


@pytest.fixture(scope="session")
def paint():
    """Cracks on asphalt: the picture and its mask."""

    def paint(cracks, shape, scale, blur_px=0.6):
        rng = np.random.default_rng(0)
        grey = asphalt(rng, shape, scale)
        mask = draw_cracks(grey, cracks, scale, rng)
        return photograph(grey, rng, blur_px=blur_px), mask

    return paint


@pytest.fixture(scope="session")
def survey(paint):
    """Photograph cracks on a square of road, and join them. The drive starts at the bottom of the square.

    Frames meet at the given rows and columns, show `overlap` pixels beyond them, and every other one is placed `sway_m`
    too far on and to the right.
    """

    def survey(cracks, side_m=2.4, rows=(), columns=(), overlap=0, sway_m=0.0, skip=()):
        size, pixel_m, scale = round(side_m / 0.003), 0.003, Scale(3, 3)
        grey, mask = paint(cracks, (size, size), scale)
        mask = cv2.dilate(mask, None)
        lines, frames, seen = {}, [], []
        for row, (top, bottom) in enumerate(zip([0, *rows], [*rows, size], strict=True)):
            for column, (left, right) in enumerate(zip([0, *columns], [*columns, size], strict=True)):
                image, sway = f"{row}-{column}", sway_m * ((row + column) % 2)
                y0, y1, x0, x1 = np.clip([top - overlap, bottom + overlap, left - overlap, right + overlap], 0, size)
                lines[image] = measure_frame(mask[y0:y1, x0:x1], scale, grey[y0:y1, x0:x1]).lines
                corner = np.array([size - y1, x0]) * pixel_m + sway
                frames.append([image, *corner, (y1 - y0) * pixel_m, (x1 - x0) * pixel_m])
                if image not in skip:
                    seen.append([image, *np.array([size - bottom, size - top, left, right]) * pixel_m])
        return join_cracks(
            lines_table(lines),
            pd.DataFrame(frames, columns=["image", "along_m", "left_m", "length_m", "width_m"]),
            pd.DataFrame(seen, columns=["image", "along_from_m", "along_to_m", "across_from_m", "across_to_m"]),
        )

    return survey
