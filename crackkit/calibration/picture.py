"""A picture to check a rig by: frames from above, under a grid of square metres."""

from pathlib import Path

import cv2
import numpy as np

from crackkit.drafts import drafting
from crackkit.errors import CrackkitError
from crackkit.frames.projection import Projection, as_map, remapped
from crackkit.frames.reading import QUARTER_TURNS, oriented
from crackkit.frames.rectify import STRIP_LENGTH_M, usable_pixels
from crackkit.sources.rig import Rig

HEIGHT_PX, FRAMES = 720, 3
GRID, STRIP, IGNORED = (255, 220, 0), (0, 220, 255), (60, 60, 200)  # blue, green, red


def draw_rig(greys: dict[str, list[np.ndarray]], rig: Rig, out: Path) -> Path:
    """A row for each camera. A forward one has the grid on its own picture too, and the strip that is scored."""
    if out.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise CrackkitError(f"{out}: name a .jpg or .png file for the picture.")
    rows = []
    for name, own in greys.items():
        some = own[:: max(len(own) // FRAMES, 1)][:FRAMES]
        panels = _forward(some, rig, name) if rig.cameras[name].forward else [_down(grey, rig, name) for grey in some]
        rows.append(np.hstack([cv2.copyMakeBorder(panel, 0, 8, 0, 8, cv2.BORDER_CONSTANT) for panel in panels]))
    widest = max(row.shape[1] for row in rows)
    sheet = np.vstack([np.pad(row, [(0, 0), (0, widest - row.shape[1]), (0, 0)]) for row in rows])
    with drafting(out) as draft:
        draft.write_bytes(cv2.imencode(out.suffix.lower(), sheet)[1].tobytes())
    return out


def _down(grey: np.ndarray, rig: Rig, name: str) -> np.ndarray:
    camera = rig.cameras[name]
    assert camera.mm_per_px
    picture = oriented(_tinted(grey, usable_pixels(camera, grey.shape)), camera)
    size_m = (
        np.multiply(picture.shape[1::-1], camera.mm_per_px[:: -1 if QUARTER_TURNS[camera.travel] % 2 else 1]) / 1000
    )
    px_per_m = HEIGHT_PX / max(size_m[1], size_m[0] / 2)
    small = cv2.resize(
        picture, np.ceil(size_m * px_per_m).astype(int).clip(1, 2 * HEIGHT_PX), interpolation=cv2.INTER_AREA
    )
    panel = np.pad(small[:HEIGHT_PX], [(max(HEIGHT_PX - len(small), 0), 0), (0, 0), (0, 0)])
    _draw(panel, [line.conj() * px_per_m + HEIGHT_PX * 1j for line in _grid(0j, complex(*size_m))], GRID)
    return panel


def _forward(greys: list[np.ndarray], rig: Rig, name: str) -> list[np.ndarray]:
    camera, shape, (left, right) = rig.cameras[name], greys[0].shape, rig.lane_from(name)
    view, usable = Projection(camera, shape), usable_pixels(camera, shape)
    nearest_m = np.nan_to_num(view.nearest_m((left + right) / 2, usable))
    near, far = camera.strip_m or (nearest_m, nearest_m + STRIP_LENGTH_M)
    low, high = complex(left - 1, min(near, nearest_m) - 0.3), complex(right + 1, far + 4)
    corners = np.array([left, right, right, left, left]) + 1j * np.array([near, near, far, far, near])
    lines = {GRID: _grid(low, high), STRIP: list(np.linspace(corners[:-1], corners[1:], 30).T)}

    shrink, px_per_m = HEIGHT_PX / shape[0], HEIGHT_PX / (high - low).imag
    own = cv2.resize(_tinted(greys[0], usable), (round(shape[1] * shrink), HEIGHT_PX), interpolation=cv2.INTER_AREA)
    horizon = view.pixels(1e5 * np.exp(1j * np.linspace(0.3, np.pi - 0.3, 60)))
    _draw(own, [horizon * shrink], STRIP)
    top_left = complex(low.real, high.imag)
    ground = top_left + (np.arange(round((high - low).real * px_per_m)) - 1j * np.arange(HEIGHT_PX)[:, None]) / px_per_m
    above = [remapped(_tinted(grey, usable), view.pixels(ground), cv2.BORDER_CONSTANT) for grey in greys]
    for colour, some in lines.items():
        _draw(own, [view.pixels(line) * shrink for line in some], colour)
        for panel in above:
            _draw(panel, [(line - top_left).conj() * px_per_m for line in some], colour)
    for ahead_m in range(int(low.imag) + 1, int(high.imag) + 1):
        place = (4, round((high.imag - ahead_m) * px_per_m) - 4)
        cv2.putText(above[0], f"{ahead_m} m", place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, GRID, 1, cv2.LINE_AA)
    return [own, *above]


def _grid(low: complex, high: complex) -> list[np.ndarray]:
    along = [np.linspace(x + 1j * low.imag, x + 1j * high.imag, 30) for x in np.arange(np.ceil(low.real), high.real)]
    return along + [
        np.linspace(low.real + 1j * y, high.real + 1j * y, 30) for y in np.arange(np.ceil(low.imag), high.imag)
    ]


def _draw(panel: np.ndarray, lines: list[np.ndarray], colour: tuple[int, int, int]) -> None:
    points = [np.rint(as_map(line[np.isfinite(line)])).astype(np.int32) for line in lines]
    cv2.polylines(panel, [line for line in points if len(line)], False, colour, 1 + (colour == STRIP), cv2.LINE_AA)


def _tinted(grey: np.ndarray, usable: np.ndarray) -> np.ndarray:
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    picture[~usable] = picture[~usable] // 2 + np.array(IGNORED) // 2
    return picture
