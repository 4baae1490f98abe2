"""The one place where the bytes of a user's file become text."""

from bs4.dammit import UnicodeDammit

from reldl.notes import note


def decode(data: bytes | memoryview, subject: str) -> str:
    """Statistical detectors take short Western files for other alphabets, so the encodings to try are listed."""
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])  # type: ignore[arg-type]
    if decoded.original_encoding in ("windows-1252", "latin-1"):
        note(
            f"{subject} is not UTF-8, so it was read as Western European text. If letters are wrong, save it as UTF-8."
        )
    return decoded.unicode_markup or ""
