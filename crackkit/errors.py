"""The errors that users are meant to read."""


class CrackkitError(Exception):
    """Something that the user can put right. The message names the place, the cause and the cure."""


class MachineFault(CrackkitError):
    """The GPU or its driver failed. That says nothing about the frame that it was working on."""
