"""The frames' lines and outlines to one road, in metres: seams, whole cracks and regions."""
