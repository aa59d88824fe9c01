"""The errors that users are meant to read."""


class CrackkitError(Exception):
    """Something that the user can put right. The message names the place, the cause and the cure."""

    def __str__(self) -> str:
        """As valid text, which a file's name need not be."""
        return super().__str__().encode(errors="backslashreplace").decode()


class MachineFault(CrackkitError):
    """The GPU or its driver failed. That says nothing about the frame that it was working on."""


class FrameRejected(CrackkitError):
    """A file or picture that cannot be judged. The message is the reason, without the file's name."""
