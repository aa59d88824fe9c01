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
# In a labelled set, this file lists classes that were looked for in every picture, though none may have been found.
LISTED_CLASSES = "labelled.txt"
