"""A picture file to a frame: the road from above, with travel up the picture and the driver's right on the right."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from crackkit.errors import FrameRejected
from crackkit.frames.borders import inside_border, mend_columns
from crackkit.frames.decoding import decode
from crackkit.frames.quality import detail_pct, finest_crack_mm, jpeg_rounding, lit_blocks
from crackkit.frames.rectify import Strip, near_strip, usable_pixels
from crackkit.frames.signature import WHOLE, Signature, boxes_of, grain_of
from crackkit.scale import Scale
from crackkit.sources.encoded import Encoded
from crackkit.sources.rig import Camera, Rig

QUARTER_TURNS = {"up": 0, "right": 1, "down": 2, "left": 3}  # anticlockwise
MIRRORED_PX = 64


@dataclass(frozen=True)
class Frame:
    grey: np.ndarray
    scale: Scale
    valid: np.ndarray | None  # None where the rig ignores nothing, and there is no border
    signature: bytes
    finest_crack_mm: float
    detail_pct: float

    @property
    def width_m(self) -> float:
        return self.grey.shape[1] * self.scale.across_mm / 1000

    @property
    def length_m(self) -> float:
        return self.grey.shape[0] * self.scale.down_mm / 1000


@dataclass(frozen=True)
class _View:
    """What is the same for all of a camera's pictures of one size."""

    scale: Scale
    valid: np.ndarray | None
    boxes: np.ndarray
    strip: Strip | None = None

    @cached_property
    def mirror(self) -> tuple[np.ndarray, np.ndarray]:
        """Flat indices of the ignored pixels near the road, and of their mirror images in its edge."""
        assert self.valid is not None
        nearest = distance_transform_edt(~self.valid, return_distances=False, return_indices=True)
        ignored = np.array(np.nonzero(~self.valid))
        inward = nearest[:, ~self.valid] - ignored
        near = abs(inward).max(axis=0) <= MIRRORED_PX
        own, mirrored = (
            np.ravel_multi_index(tuple(pixels[:, near]), self.valid.shape, "clip")
            for pixels in (ignored, ignored + 2 * inward)
        )
        return own, mirrored


def read_frame(picture: Encoded, rig: Rig, camera: str = "") -> Frame:
    """Raises FrameRejected for a bad file or picture."""
    settings = rig.cameras[camera]
    grey = decode(picture, settings.grey_range)
    rows, columns = inside_border(grey)
    view = _view(settings, rig.lane_from(camera), grey.shape, (rows.start, rows.stop, columns.start, columns.stop))
    if view.strip:
        grey = mend_columns(grey)
        source = grey[view.strip.source_rows, columns]
        grey = view.strip.rectify(grey)
    else:
        grey = mend_columns(oriented(grey, settings))

    boxes, valid = view.boxes, view.valid
    if not len(boxes):
        raise FrameRejected("no road in view: all of the picture is ignored")
    if valid is not None:
        # A caption or a bonnet's edge must not be taken for a crack, nor sway its neighbours. Nor must the edge of a
        # plain fill, so the road's own texture runs on into it.
        np.copyto(grey, round(cv2.mean(grey, valid.view(np.uint8))[0]), where=~valid)
        np.put(grey, view.mirror[0], grey.take(view.mirror[1]))
    # A forward camera's detail is judged before stretching smooths it.
    judged, road = (source, None) if view.strip else (grey, valid)
    finest_mm = finest_crack_mm(judged, view.scale, road, jpeg_rounding(picture.data))
    if not (blocks := lit_blocks(grey)).all():
        lit = cv2.resize(blocks.view(np.uint8), grey.shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)
        boxes = boxes_of(lit if valid is None else lit & valid)
    if not len(boxes):
        raise FrameRejected("no road in view")
    return Frame(grey, view.scale, valid, Signature(boxes, grain_of(grey)).to_bytes(), finest_mm, detail_pct(judged))


def lengths_in_view(rig: Rig, camera: str, shape: tuple[int, int]) -> tuple[float, float]:
    """The metres of road in a frame made from a picture of this shape, and those that are mostly not ignored."""
    settings = rig.cameras[camera]
    view = _view(settings, rig.lane_from(camera), shape, (0, shape[0], 0, shape[1]))
    valid = oriented(np.ones(shape, bool), settings) if view.valid is None else view.valid
    widths = valid.sum(axis=1)
    return len(valid) * view.scale.down_mm / 1000, (widths >= 0.8 * widths.max()).sum() * view.scale.down_mm / 1000


@lru_cache(maxsize=8)
def _view(camera: Camera, lane_m: tuple[float, float], shape: tuple[int, int], inside: tuple[int, ...]) -> _View:
    usable = np.zeros(shape, bool)
    usable[slice(*inside[:2]), slice(*inside[2:])] = True
    usable &= usable_pixels(camera, shape)
    if camera.forward:
        strip = near_strip(camera, lane_m, usable)
        return _View(strip.scale, strip.valid, boxes_of(strip.valid), strip)
    assert camera.mm_per_px
    scale = Scale(*camera.mm_per_px[:: -1 if QUARTER_TURNS[camera.travel] % 2 else 1])
    if usable.all():
        return _View(scale, None, WHOLE)
    valid = oriented(usable, camera)
    return _View(scale, valid, boxes_of(valid))


def oriented(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    turned = np.rot90(pixels, QUARTER_TURNS[camera.travel])
    return np.ascontiguousarray(turned[:, ::-1] if camera.mirrored else turned)
