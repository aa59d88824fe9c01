"""Finding picture files, and decoding them strictly."""

import io
import os
import re
import struct
import warnings
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, PLANAR_CONFIGURATION, TiffImageFile

from crackkit.errors import CrackkitError
from crackkit.folders import walk
from crackkit.survey.jpeg import decode_jpeg

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".jp2", ".j2k", ".jpx", ".bmp", ".jfif", ".webp", ".pgm", ".ppm")
FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "BMP", "WEBP", "PPM")
# Pictures that are not read. They are frames all the same, so that their road counts as not seen.
UNREAD = (
    ".heic",
    ".heif",
    ".hif",
    ".avif",
    ".jxl",
    ".dng",
    ".gpr",
    ".cr2",
    ".cr3",
    ".nef",
    ".arw",
    ".raf",
    ".orf",
    ".rw2",
)
MAX_PIXELS = 300_000_000

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # a bad file is reported once, as a rejection


class FrameRejected(CrackkitError):
    """A file or picture that cannot be judged. The message is the reason, without the file's name."""


def find_images(paths: Path | str | Iterable[Path | str]) -> list[Path]:
    """The files named, and the pictures in and below the folders named, each folder's in natural order."""
    found = []
    for path in map(Path, [paths] if isinstance(paths, Path | str) else paths):
        if not path.exists():
            raise CrackkitError(f"{path}: no such file or folder. Check the path.")
        found += [path / name for name in list_images(path)] if path.is_dir() else [path]
    return found


def list_images(folder: Path) -> list[str]:
    """Relative paths of the pictures in and below a folder, in natural order. There is at least one."""
    files = list_files(folder)
    names = [name for name in files if name.lower().endswith(SUFFIXES)]
    # A camera's raw file beside its JPEG, or the HEIC that a JPEG was made from, is no further frame.
    stems = {_stem(name) for name in names}
    names += [name for name in files if name.lower().endswith(UNREAD) and _stem(name) not in stems]
    if not names:
        raise CrackkitError(f"{folder}: no pictures here. Give a folder of JPEG, PNG, TIFF or JPEG 2000 files.")
    return sorted(names, key=natural_key)


def list_files(folder: Path) -> list[str]:
    """Relative paths of the files in and below a folder."""
    return [name for name, entry in walk(folder, links_last=True) if not entry.is_dir()]


def natural_key(name: str) -> tuple[list[str], str]:
    """
    >>> sorted(["b/1.jpg", "A/10.jpg", "a/9.JPG"], key=natural_key)
    ['a/9.JPG', 'A/10.jpg', 'b/1.jpg']
    """
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(24), name.rpartition(".")[0].casefold()).split("/"), name


def printable(name: str) -> str:
    r"""A file name as valid text: bytes that are not UTF-8 become \xNN. `frame_path` is the way back."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def frame_path(folder: Path | str, image: str) -> Path:
    """The file that a table's `image` stands for."""
    if "\\x" in image and not Path(folder, image).exists():
        return Path(folder, re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), image))
    return Path(folder, os.fsdecode(image.encode("utf-8", "surrogateescape")))


def read_grey(path: Path | str, grey_range: tuple[float, float] | None = None) -> np.ndarray:
    """A picture as uint8 (H, W), the way up that its EXIF tag says.

    Damage raises FrameRejected. An OSError is the disk's fault and not the file's, so it passes through.
    """
    data = Path(path).read_bytes()
    if not data:
        raise FrameRejected("empty file")
    suffix = Path(path).suffix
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


def _stem(name: str) -> str:
    """Without the folders and the picture's suffixes: converters write IMG_1.HEIC.jpg as well as IMG_1.jpg."""
    stem = name.lower().rpartition("/")[2]
    while stem.endswith((*SUFFIXES, *UNREAD)):
        stem = stem.rpartition(".")[0]
    return stem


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
