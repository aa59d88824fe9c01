"""What the values of a mask mean."""

from enum import IntEnum

# A crack mask.
ROAD = 0
SEALED = 128
OPEN = 255


class Class(IntEnum):
    """A class mask. These are the indices of `crackkit segment --classes`."""

    ROAD = 0
    OPEN_CRACK = 1
    POTHOLE = 2
    SEALED_CRACK = 3
    PATCH = 4
    ALLIGATOR = 5
    COVER = 6
    JOINT = 7
    BLOCK = 8
    NOT_PAVEMENT = 9


# The classes that lie under the cracks. A model's outputs are in the order of these three lists.
AREAS = tuple(each for each in Class if each not in (Class.OPEN_CRACK, Class.SEALED_CRACK))
SURFACES = ("asphalt", "concrete", "unpaved")
VIEWS = ("down", "forward")

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    Class.ROAD: "#000000",
    Class.OPEN_CRACK: "#ffffff",
    Class.POTHOLE: "#d55e00",
    Class.SEALED_CRACK: "#56b4e9",
    Class.PATCH: "#009e73",
    Class.ALLIGATOR: "#e69f00",
    Class.COVER: "#cc79a7",
    Class.JOINT: "#f0e442",
    Class.BLOCK: "#0072b2",
    Class.NOT_PAVEMENT: "#666666",
}
