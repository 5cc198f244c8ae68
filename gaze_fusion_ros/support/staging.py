"""Writing files so that no reader, and no stop, ever meets half of an output.

All is written in a hidden scratch folder beside its place, flushed to the disk, and then renamed.
With or without `force`, an output takes the place only of what `provenance` knows to be ours.
"""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support.provenance import (
    RECORD,
    Entry,
    checksum,
    is_ours,
    read_record,
    record_content,
)

_PREFIX = ".unfinished-"
_IN_USE, _NEW, _EARLIER = "in-use", "new", "earlier"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MOST_NAMED = 7


def check_files(out: Path, names: Sequence[str], inputs: Iterable[Path], *, force: bool) -> None:
    """Refuse, before any work, a folder where writing these names would fail or do harm."""
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise GazeFusionError(f"{nearest} is a file. Give --out a folder.")
    target = out.resolve()
    written = {target / name for name in names}
    for source in inputs:
        for path in (source.resolve(), source.parent.resolve() / source.name):
            if target.is_relative_to(path) or written & {path, *path.parents}:
                raise GazeFusionError(
                    f"writing to {out} would change the input itself, {source}. "
                    "Choose another --out."
                )
    _refuse_foreign(out, names)
    if not force and (existing := _present(out, names)):
        more = " and more" if existing[_MOST_NAMED:] else ""
        raise GazeFusionError(
            f"{out} already holds {', '.join(existing[:_MOST_NAMED])}{more}. "
            "Choose another --out, or add --force to replace them."
        )
    if not os.access(nearest, os.W_OK):
        raise GazeFusionError(f"cannot write into {nearest}. Choose another --out.")


def check_file(path: Path, inputs: Iterable[Path], *, force: bool) -> None:
    """Do as `check_files` does, for a command that writes one file."""
    if path.exists() and not path.is_file():
        raise GazeFusionError(f"{path} is a folder or a device. Name a file.")
    check_files(path.parent, [path.name], inputs, force=True)
    if path.exists() and not force:
        raise GazeFusionError(f"{path} exists. Choose another name, or add --force to replace it.")


def write_output(path: Path, content: bytes) -> None:
    """Write a command's one file. At every instant, `path` is the earlier one or the new one."""
    with scratch_folder(path.parent) as scratch:
        new = scratch / path.name
        new.write_bytes(content)
        _flush(new)
        with _replacing(path.parent, scratch, [path.name]):
            new.replace(path)
        _flush(path.parent)


def remove_outputs(out: Path, names: Sequence[str]) -> None:
    """Remove an earlier output."""
    with staged_files(out, names):
        pass


def write_whole(path: Path, content: bytes) -> None:
    """Leave the old file or the new one, whoever wrote the old. Commands use `write_output`."""
    with staged_file(path) as new:
        new.write_bytes(content)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a place for a file, which takes that of `path` in one step if the block succeeds."""
    with scratch_folder(path.parent) as scratch:
        yield scratch / path.name
        _flush(scratch / path.name)
        (scratch / path.name).replace(path)
        _flush(path.parent)


@contextmanager
def staged_files(out: Path, names: Sequence[str], *, force: bool = True) -> Iterator[Path]:
    """Yield a scratch folder. If the block succeeds, `out` gets what it holds of these names.

    The last name comes last and goes first, so a folder that has it is whole. An earlier file
    goes even if no new one replaces it, but never one that came meanwhile, nor without `force`.
    """
    expected = set(_present(out, names) if force else ())
    with _no_empty(out), scratch_folder(out) as scratch:
        yield scratch
        for path in scratch.rglob("*"):
            _flush(path)
        with _replacing(out, scratch, names):
            if unexpected := set(_present(out, names)) - expected:
                raise GazeFusionError(
                    f"another command has written {out / max(unexpected)} meanwhile, and it is "
                    "kept. Give each command its own --out."
                )
            _swap(out, scratch, names)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty folder inside `parent`, and clear away those that killed runs have left."""
    try:
        with ExitStack() as stack:
            parent.mkdir(parents=True, exist_ok=True)
            with _alone_in(parent):
                _clear_abandoned(parent)
                holder = Path(mkdtemp(prefix=_PREFIX, dir=parent))
                stack.callback(_remove, holder)
                # The kernel drops the lock however the process ends. NFS locks only files.
                in_use = stack.enter_context((holder / _IN_USE).open("w"))
                with suppress(OSError):
                    fcntl.flock(in_use, fcntl.LOCK_EX)
            (holder / _NEW).mkdir()
            yield holder / _NEW
    except OSError as error:
        # Within another scratch folder, that one's place is what the user knows.
        if error.errno not in _NO_ROOM or f"/{_PREFIX}" in str(parent.absolute()):
            raise
        raise GazeFusionError(
            f"cannot write to {parent}: {os.strerror(error.errno)}. "
            "Make room, or choose another place."
        ) from error


def contents(folder: Path) -> list[Path]:
    """Return what a folder holds, without scratch folders and the record of its outputs."""
    return [path for path in folder.iterdir() if not path.name.startswith((_PREFIX, RECORD))]


def _by_folder(names: Sequence[str]) -> dict[Path, list[str]]:
    """Split names such as `drive/bag` into one output for each folder."""
    outputs: dict[Path, list[str]] = {}
    for path in map(Path, names):
        outputs.setdefault(path.parent, []).append(path.name)
    return outputs


def _refuse_foreign(out: Path, names: Sequence[str]) -> None:
    for below, parts in _by_folder(names).items():
        record = read_record(out / below)
        for name in _present(out / below, parts):
            if not is_ours(out / below / name, parts[-1], record):
                raise GazeFusionError(
                    f"{out / below / name} is not known as this command's output, or has changed "
                    "since, so not even --force replaces it. Move it away, or write elsewhere."
                )


@contextmanager
def _replacing(out: Path, new: Path, names: Sequence[str]) -> Iterator[None]:
    """Guard a block that moves files from `new` to `out`, and record them as ours."""
    outputs = _by_folder(names)
    entries = {
        below: [
            Entry(n, parts[-1], checksum(new / below / n)) for n in _present(new / below, parts)
        ]
        for below, parts in outputs.items()
    }
    with _alone_in(out):
        _refuse_foreign(out, names)
        records = {below: read_record(out / below) for below in outputs}
        # Meanwhile the record lists the earlier files and the new, so a stop disowns neither.
        for below, record in records.items():
            _write_record(out / below, [*record, *entries[below]], new)
        yield
        for below, record in records.items():
            others = [entry for entry in record if entry.name not in outputs[below]]
            _write_record(out / below, [*others, *entries[below]], new)


def _write_record(folder: Path, entries: Sequence[Entry], scratch: Path) -> None:
    # In a folder such as /tmp it may be another user's. Unrecorded files are only the safer.
    with suppress(PermissionError):
        if not entries:
            (folder / RECORD).unlink(missing_ok=True)
            return
        new = scratch.with_name(RECORD)
        new.write_bytes(record_content(entries))
        _flush(new)
        folder.mkdir(exist_ok=True)
        new.replace(folder / RECORD)


def _present(folder: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if os.path.lexists(folder / name)]


def _swap(out: Path, new: Path, names: Sequence[str]) -> None:
    """Move the earlier files out and the new ones in, or, if that is stopped, all of them back."""
    earlier = new.with_name(_EARLIER)
    moves = [(out / name, earlier / name) for name in _present(out, reversed(names))]
    moves += [(new / name, out / name) for name in _present(new, names)]
    earlier.mkdir()
    try:
        for source, target in moves:
            target.parent.mkdir(exist_ok=True)
            source.rename(target)
        _flush(out)
    except BaseException:
        for source, target in reversed(moves):
            if not os.path.lexists(source):
                target.rename(source)
        shutil.rmtree(earlier)
        raise
    earlier.rename(new.with_name("replaced"))


def _clear_abandoned(parent: Path) -> None:
    for holder in parent.glob(f"{_PREFIX}*"):
        if holder.is_symlink():
            continue
        # What cannot be locked is in use, is not ours, or is on a disk that cannot tell.
        with suppress(OSError):
            with (holder / _IN_USE).open("r+") as in_use:
                fcntl.flock(in_use, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(holder)


def _remove(holder: Path) -> None:
    # After a kill in the middle of a swap, this is the only copy of the earlier output.
    if not (holder / _EARLIER).exists():
        shutil.rmtree(holder, ignore_errors=True)


@contextmanager
def _no_empty(folder: Path) -> Iterator[None]:
    """Take away a folder that the block has made and left empty."""
    is_new = not folder.exists()
    try:
        yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Make other processes wait, for the moment that it takes to rename or remove."""
    with _opened(folder) as descriptor:
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _flush(path: Path) -> None:
    with _opened(path) as descriptor:
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # Some file systems cannot flush a folder.
                raise


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
