"""The user's cache of converted models, built engines and compiled code."""

import glob
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.staging import write_whole


def cache_folder() -> Path:
    """Return the folder for downloads and built files. XDG_CACHE_HOME moves it."""
    try:
        return user_cache_path("gaze_fusion_ros")
    except RuntimeError:  # An account with no home fares as one whose cache cannot be written.
        return Path("/nonexistent/.cache/gaze_fusion_ros")  # As Debian names such a home.


def digest(content: bytes) -> str:
    """Return a checksum that is short enough for a file name."""
    return hashlib.sha256(content).hexdigest()[:16]


def keep_newest(folder: Path, count: int) -> None:
    """Delete all but this many of a folder's files."""
    with suppress(OSError):  # Another process is at it, or the cache may only be read.
        files = sorted(filter(Path.is_file, folder.iterdir()), key=lambda f: -f.stat().st_mtime_ns)
        for path in files[count:]:
            path.unlink()


@dataclass(frozen=True, slots=True)
class CacheEntry:
    """A file that can be built again. Its name ends in its checksum, so damage shows."""

    label: str
    """For people who look into the folder."""
    key: tuple[str, ...]
    """Everything that the content depends on."""
    suffix: str
    place: Path | None = None
    """Its folder, if that is not the one for models."""

    @property
    def folder(self) -> Path:
        """Where it is kept."""
        return self.place or cache_folder() / "built"

    @property
    def _stem(self) -> str:
        return f"{self.label}-{digest(repr(self.key).encode())}-"

    def read(self) -> bytes | None:
        """Return the content, or None if it is absent or damaged."""
        with suppress(OSError):  # Another process may be replacing it.
            for path in self._files():
                content = path.read_bytes()
                if path == self._path(content):
                    return content
        return None

    def write(self, content: bytes) -> None:
        """Replace the content. A reader sees the old file or the new, never a part of one."""
        path = self._path(content)
        try:
            earlier = set(self._files())
            write_whole(path, content)
        except (GazeFusionError, OSError) as error:
            cause = getattr(error.__cause__ or error, "strerror", error)
            raise GazeFusionError(
                f"cannot write to the cache {path.parent}: {cause}. "
                "Make room, or set XDG_CACHE_HOME to a folder that you can write to."
            ) from None
        for other in earlier - {path}:
            other.unlink(missing_ok=True)

    def read_or_build(self, build: Callable[[], bytes]) -> bytes:
        """Return the content, building and storing it first where there is none."""
        content = self.read()
        if content is None:
            content = build()
            self.write(content)
        return content

    def _path(self, content: bytes) -> Path:
        return self.folder / f"{self._stem}{digest(content)}{self.suffix}"

    def _files(self) -> list[Path]:
        return list(self.folder.glob(f"{glob.escape(self._stem)}*{self.suffix}"))
