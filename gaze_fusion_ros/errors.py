"""The errors that users see."""


class GazeFusionError(Exception):
    """A fault that the user can mend. The message names the cause and the remedy."""


class BadMessageError(GazeFusionError):
    """One input message cannot be used. It is skipped and counted, and the rest goes on."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(f"{cause}: {detail}")
        self.cause = cause
        """A few fixed words, such as "undecodable image", under which skips are counted."""
        self.detail = detail


def plain_text(error: GazeFusionError | OSError) -> str:
    """Return what the user is told of a fault that they can mend."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def first_line(error: BaseException) -> str:
    """Return the gist of a library's error, to be quoted in one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
