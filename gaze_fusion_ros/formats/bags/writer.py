"""Writing rosbag2 MCAP folders: a replay's results, and new bags of inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.bags.files import METADATA
from gaze_fusion_ros.formats.bags.storage import Record
from gaze_fusion_ros.formats.ros.outputs import (
    OPTIONAL_TYPES,
    OUTPUT_TYPES,
    OutputConverter,
    bag_parts,
)
from gaze_fusion_ros.formats.ros.packing import serialised
from gaze_fusion_ros.formats.ros.topics import is_static
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.support.staging import check_files, contents, staged_files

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


def mcap_writer(folder: Path) -> Writer:
    """Return an unopened writer of a rosbag2 MCAP folder, which must not exist yet."""
    # Version 9 writes QoS profiles in a form that Humble cannot read.
    return Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)


class ResultBag:
    """Creates `folder`, which must not exist yet. The messages' definitions are embedded."""

    def __init__(self, folder: Path, settings: Settings, camera_frame: str = "") -> None:
        self._store = standard_types()
        self._converter = OutputConverter(bag_parts(), settings)
        self._camera_frame = camera_frame
        self._writer = mcap_writer(folder)
        self._writer.open()
        self._types = OUTPUT_TYPES | (OPTIONAL_TYPES if settings.predicted_attention.model else {})
        self._connections = {
            topic: self._writer.add_connection(topic, kind, typestore=self._store)
            for topic, kind in self._types.items()
        }

    def __enter__(self) -> ResultBag:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """Finish the bag. After an error, leave it without the index and `metadata.yaml`."""
        if error_type is None:
            self._writer.close()
        else:
            self._writer.abort()

    def write(self, result: FrameResult) -> None:
        """Add one frame's messages, recorded at the camera's stamp."""
        for topic, message in self._converter.convert(result, self._camera_frame):
            self._writer.write(self._connections[topic], result.stamp_ns, serialised(message))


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
    names = _names(out)
    # Beside other files, the new bag would be taken for a part of them, or they for a part of it.
    if out.is_dir() and any(path.name not in names for path in contents(out)):
        raise GazeFusionError(f"{out} exists, and is not just an MCAP bag. Choose another --out.")
    check_files(out, names, (), force=force)


def write_bag(
    out: Path, schemas: Mapping[str, Schema], records: Iterable[Record], *, compressed: bool = False
) -> None:
    """Write the records, and then put the bag in the place of any that is at `out`."""
    name = out.resolve().name
    # An existing folder stays, as it may be a mount point or a shell's working directory.
    with staged_files(out, _names(out)) as scratch:
        new = scratch / "bag" / name
        writer = mcap_writer(new)
        if compressed:
            writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        _write(writer, schemas, records)
        for file in list(new.iterdir()):
            file.rename(scratch / file.name)


def _names(out: Path) -> list[str]:
    """A bag that was renamed has an MCAP file of another name."""
    files = {f"{out.resolve().name}.mcap", *(file.name for file in out.glob("*.mcap"))}
    return [*sorted(files), METADATA]


def _write(writer: Writer, schemas: Mapping[str, Schema], records: Iterable[Record]) -> None:
    with writer:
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
