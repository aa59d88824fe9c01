"""A frame as it was delivered, and what its name says."""

import re
from typing import NamedTuple

from crackkit.digests import digest_of

VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".m4v")
_MOMENT = re.compile(rf"(?is)(.+\.(?:{'|'.join(suffix[1:] for suffix in VIDEO_SUFFIXES)}))/(\d+)-(\d+)")


class Encoded(NamedTuple):
    name: str
    data: bytes
    # The rest are for a moment of a video.
    known_digest: str | None = None
    late_s: float = 0.0  # how long after its start the frame was taken
    fault: str | None = None

    @property
    def digest(self) -> str:
        """Names its content, which stays the same when a copy changes its name and time."""
        return self.known_digest or digest_of(self.data)


def moment_name(file: str, first_s: float, last_s: float) -> str:
    """
    >>> name = moment_name("day/GH01.MP4", 12.3456, 12.4124)
    >>> name, file_of(name), span_of(name), file_of("day/1.jpg")
    ('day/GH01.MP4/0012346-0012412', 'day/GH01.MP4', (12.346, 12.412), 'day/1.jpg')
    """
    return f"{file}/{1000 * first_s:07.0f}-{1000 * last_s:07.0f}"


def is_video(file: str) -> bool:
    return file.lower().endswith(VIDEO_SUFFIXES)


def file_of(image: str) -> str:
    return found[1] if image[-1:].isdigit() and (found := _MOMENT.fullmatch(image)) else image


def is_moment(image: str) -> bool:
    return file_of(image) != image


def span_of(moment: str) -> tuple[float, float]:
    first, last = moment.rpartition("/")[2].split("-")
    return int(first) / 1000, int(last) / 1000
