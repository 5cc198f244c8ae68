"""Writing a file so that no reader, and no stop, ever meets half of it."""

from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """Leave the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
