"""When two typed names stand for the same route, direction or lane."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

COMPASS = {
    spelling: point
    for point in ("north", "east", "south", "west")
    for spelling in (point[0], f"{point[0]}b", f"{point}bound")
}


def plain_lane(lane: str) -> str:
    """
    >>> [plain_lane(lane) for lane in ("01", "Lane 1", "1.0", "0", "L1")]
    ['1', '1', '1', '0', 'L1']
    """
    return number[1] if (number := re.fullmatch(r"(?i)(?:lane[ _-]*)?0*(\d+)(?:\.0+)?", lane)) else lane


@cache
def name_key(name: str) -> str:
    """Case counts for nothing, and nor do spaces and dashes, unless they keep two numbers apart.

    >>> [name_key(name) for name in ("A1", "a 1", "A-1", "B 1-10", "B 11-0")]
    ['a1', 'a1', 'a1', 'b1-10', 'b11-0']
    """
    parted = re.sub(r"[\s_\u2010-\u2015-]+", "-", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"(?<!\d)-|-(?!\d)", "", parted)


def direction_key(direction: str) -> str:
    """
    >>> {direction_key(word) for word in ("NB", "North", "north-bound")}
    {'north'}
    """
    return COMPASS.get(name_key(direction), name_key(direction))


def lane_key(lane: str) -> str:
    return name_key(plain_lane(lane))


ROAD_KEYS: dict[str, Callable[[str], str]] = {"route": name_key, "direction": direction_key, "lane": lane_key}
