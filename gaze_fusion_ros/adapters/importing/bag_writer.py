"""A new rosbag2 MCAP folder, which appears only once it is complete."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from gaze_fusion_ros.adapters.bags.files import METADATA
from gaze_fusion_ros.adapters.bags.storage import Record
from gaze_fusion_ros.adapters.roles import is_static
from gaze_fusion_ros.errors import GazeFusionError

_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    100,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    avoid_ros_namespace_conventions=False,
)


@dataclass(frozen=True, slots=True)
class Schema:
    """What a bag says about a topic's type."""

    type: str
    definition: str
    digest: str = f"RIHS01_{'0' * 64}"

    @staticmethod
    def of(kind: str, store: Typestore) -> Schema:
        """Describe a type that the store knows."""
        return Schema(kind, store.generate_msgdef(kind, ros_version=2)[0], store.hash_rihs01(kind))


def check_destination(out: Path, inputs: Iterable[Path], *, force: bool) -> None:
    """Refuse a place where the new bag would destroy something."""
    target = out.resolve()
    for source in inputs:
        is_in_bag = target.is_relative_to(source.resolve()) and (source / METADATA).exists()
        if is_in_bag or source.resolve().is_relative_to(target):
            raise GazeFusionError(f"writing to {out} would change {source}. Choose another --out.")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if out.is_file() or any(f.name != METADATA and f.suffix != ".mcap" for f in out.iterdir()):
        raise GazeFusionError(f"{out} exists, and is not just an MCAP bag. Choose another --out.")
    if not force:
        raise GazeFusionError(f"{out} exists. Choose another --out, or add --force to replace it.")


def write_bag(out: Path, schemas: Mapping[str, Schema], records: Iterable[Record]) -> None:
    """Write the records, and then put the bag in the place of any that is at `out`."""
    target = out.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as scratch:
            new = Path(scratch, "new", target.name)
            _write(new, schemas, records)
            with suppress(FileNotFoundError):
                target.rename(Path(scratch, "replaced"))
            new.rename(target)
    except OSError as error:
        raise GazeFusionError(
            f"cannot write {out}: {error.strerror}. Make room, or choose another --out."
        ) from error


def _write(folder: Path, schemas: Mapping[str, Schema], records: Iterable[Record]) -> None:
    # Version 9 writes QoS profiles in a form that Humble cannot read.
    with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connections = {
            topic: writer.add_connection(
                topic,
                schema.type,
                msgdef=schema.definition,
                rihs01=schema.digest,
                offered_qos_profiles=[_LATCHED] if is_static(topic, schema.type) else [],
            )
            for topic, schema in schemas.items()
        }
        for record in records:
            writer.write(connections[record.topic], record.recorded_ns, record.data)
