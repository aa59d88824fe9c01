"""The error that users are meant to read."""


class CrackkitError(Exception):
    """Something that the user can put right. The message names the place, the cause and the cure."""
