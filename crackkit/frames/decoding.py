"""Decoding pictures strictly, so that damage is never taken for road."""

import io
import struct
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, PLANAR_CONFIGURATION, TiffImageFile

from crackkit.errors import FrameRejected
from crackkit.frames.jpeg import decode_jpeg
from crackkit.sources.encoded import Encoded
from crackkit.sources.listing import UNREAD
from crackkit.urls import path_or_url

FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "BMP", "WEBP", "PPM")
MAX_PIXELS = 300_000_000

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # a bad file is reported once, as a rejection


def read_grey(path: Path | str, grey_range: tuple[float, float] | None = None) -> np.ndarray:
    """`decode` for a file. An OSError is the disk's fault and not the file's, so it passes through."""
    return decode(Encoded(str(path), path_or_url(path).read_bytes()), grey_range)


def decode(picture: Encoded, grey_range: tuple[float, float] | None = None) -> np.ndarray:
    """A picture as uint8 (H, W), the way up that its EXIF tag says. Damage raises FrameRejected."""
    data, suffix = picture.data, Path(picture.name).suffix
    if not data:
        raise FrameRejected(picture.fault or "empty file")
    if suffix.lower() in UNREAD and not data.startswith(b"\xff\xd8"):  # phones hand over JPEGs under HEIC names
        raise FrameRejected(f"unsupported file: {suffix[1:].upper()} is not read; convert it to JPEG")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=FORMATS) as header:
            if header.width * header.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if header.format in ("JPEG", "MPO"):
                grey = _upright(decode_jpeg(data), _orientation(header))
            elif isinstance(header, TiffImageFile):
                grey = _decode_tiff(header, data)
            elif header.format == "JPEG2000" and data.find(bytes(1024), data.find(b"\xff\x90\x00\x0a")) > 0:
                raise ValueError("a stretch of it is zeroed")  # which decodes without complaint, to mush
            else:
                grey = _decode_other(data)
    except Image.DecompressionBombError:
        raise FrameRejected(f"too large: the header claims more than {MAX_PIXELS // 10**6} megapixels") from None
    except Image.UnidentifiedImageError:
        raise FrameRejected("damaged or unsupported file: not a readable 8-bit JPEG, PNG, TIFF or JPEG 2000") from None
    except (OSError, ValueError, SyntaxError, cv2.error) as error:
        raise FrameRejected(f"damaged file: {str(error).strip().splitlines()[-1]}") from None
    return _eight_bits(grey, grey_range)


def _decode_tiff(picture: TiffImageFile, data: bytes) -> np.ndarray:
    tags = picture.tag_v2
    if max(tags.get(BITSPERSAMPLE, (1,))) <= 8:
        return np.array(picture.convert("L"))  # OpenCV paints over a broken strip of these
    if tags.get(PLANAR_CONFIGURATION) == 2 and len(picture.getbands()) > 1:
        raise FrameRejected("unsupported file: a deep TIFF with its colours in separate planes")
    grey = _decode_other(data)
    return ~grey if tags.get(PHOTOMETRIC_INTERPRETATION) == 0 and grey.dtype == np.uint16 else grey  # 0 is white


def _decode_other(data: bytes) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise ValueError("the picture is cut short or corrupt")
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = np.nan_to_num(pixels.astype(np.float32))
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) if pixels.ndim == 3 else pixels


def _orientation(header: Image.Image) -> int | None:
    try:
        return header.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, struct.error):  # broken EXIF harms no pixel
        return None


def _upright(grey: np.ndarray, orientation: int | None) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        grey = cv2.transpose(grey)
    flip = {2: 1, 6: 1, 3: -1, 7: -1, 4: 0, 8: 0}.get(orientation or 1)
    return grey if flip is None else cv2.flip(grey, flip)


def _eight_bits(grey: np.ndarray, grey_range: tuple[float, float] | None) -> np.ndarray:
    if grey.dtype == np.uint8:
        return grey
    if grey_range is None and grey.dtype == np.float32 and grey.max() <= 1:
        grey_range = (0, 1)
    if grey_range:
        black, white = grey_range
        return ((grey.astype(np.float32) - black) * (255 / (white - black))).round().clip(0, 255).astype(np.uint8)
    # A 16-bit file may hold 8, 10, 12 or 14 bits, and does not say which. Stray hot pixels must not decide,
    # and levels that come in steps show that the file is deep even when the picture is dark.
    grey = grey.clip(0, 65535).astype(np.uint16)
    sample = grey[::4, ::4].ravel()
    step = int(np.gcd.reduce(sample)) if np.ptp(sample) else 1
    bits = min(16, max(8, int(np.percentile(sample, 99.9)).bit_length(), 7 + step.bit_length()))
    return np.minimum(grey >> (bits + bits % 2 - 8), 255).astype(np.uint8)
