"""The folder that a replay or a training writes. Its files appear only once they are complete."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from gaze_fusion_ros.errors import GazeFusionError

FRAMES, RESULT_BAG, SUMMARY = "frames.jsonl", "results_bag", "summary.json"
VIDEO, REPORT = "overlay.mp4", "report.html"
ATTENTION, HEAT_MAPS = "attention.json", "attention.png"
_OPTIONAL = (VIDEO, REPORT, ATTENTION, HEAT_MAPS)
"""These are cleared away also where not asked for, or they would pass for the new replay's."""
_ALWAYS = (RESULT_BAG, FRAMES, SUMMARY)
"""The summary comes last and goes first, so a folder that has one is whole."""
_MOST_NAMED = 7


def check_folder(out: Path, bag: Path, extras: Sequence[str], *, force: bool) -> None:
    """Refuse a folder where a replay would destroy something."""
    check_files(out, _replaced(extras), [bag], force=force)


def check_files(out: Path, names: Sequence[str], inputs: Sequence[Path], *, force: bool) -> None:
    """Refuse a folder where writing these names would destroy something."""
    if out.exists() and not out.is_dir():
        raise GazeFusionError(f"{out} is a file. Give --out a folder.")
    target = out.resolve()
    written = {target / name for name in names}
    for source in map(Path.resolve, inputs):
        if target.is_relative_to(source) or written & {source, *source.parents}:
            raise GazeFusionError(
                f"writing to {out} would change the input itself. Choose another --out."
            )
    if not force and (existing := [name for name in names if (out / name).exists()]):
        more = " and more" if existing[_MOST_NAMED:] else ""
        raise GazeFusionError(
            f"{out} already holds {', '.join(existing[:_MOST_NAMED])}{more}. "
            "Choose another --out, or add --force to replace them."
        )


def staged(out: Path, extras: Sequence[str]) -> AbstractContextManager[Path]:
    """Stage a replay's files."""
    return staged_files(out, _replaced(extras))


@contextmanager
def staged_files(out: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a scratch folder. If the block succeeds, `out` gets what it holds of these names.

    The last name comes last and goes first. An earlier file goes even if no new one replaces it.
    """
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=out) as scratch:
        try:
            yield Path(scratch)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise GazeFusionError(
                f"cannot write to {out}: {error.strerror}. Make room, or choose another --out."
            ) from None
        for name in reversed(names):
            with suppress(FileNotFoundError):
                (out / name).rename(Path(scratch, f"replaced-{name}"))
        for name in names:
            if Path(scratch, name).exists():
                Path(scratch, name).rename(out / name)


def _replaced(extras: Sequence[str]) -> list[str]:
    return list(dict.fromkeys((*extras, *_OPTIONAL, *_ALWAYS)))
