"""Bytes to a usable picture: decoding, rectifying and judging its quality."""
