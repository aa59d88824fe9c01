"""What the values of a crack mask mean."""

ROAD = 0
SEALED = 128
OPEN = 255
