"""The quick reader of CDR, with rosbags as its oracle."""

import dataclasses
import random

import numpy as np
import pytest
from rosbags.interfaces import Nodetype

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.bag_builder import STORE
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.bags import cdr
from gaze_fusion_ros.formats.bags.codec import Decoder
from gaze_fusion_ros.formats.bags.storage import Topic
from gaze_fusion_ros.formats.ros.inputs import INPUT_TYPES

KINDS = sorted(
    kind
    for kind in STORE.types
    if kind in INPUT_TYPES or kind.startswith(("gaze_fusion_msgs", "diagnostic_msgs"))
)


def anything(field, dice):
    """Return a value of this type, with strings and lists of all lengths that move the padding."""
    node, detail = field
    if node == Nodetype.NAME:
        return STORE.types[detail](*(anything(f, dice) for _, f in STORE.fielddefs[detail][1]))
    if node == Nodetype.BASE:
        text, flag = "aé"[dice.randrange(2)] * dice.randrange(9), dice.random() < 0.5
        return {"string": text, "bool": flag}.get(detail[0], dice.randrange(100))
    entry, length = detail[0], detail[1] if node == Nodetype.ARRAY else dice.randrange(4)
    values = [anything(entry, dice) for _ in range(length)]
    if entry[0] == Nodetype.BASE and entry[1][0] != "string":
        return np.array(values, {"byte": "uint8", "char": "uint8"}.get(entry[1][0], entry[1][0]))
    return values


@pytest.mark.parametrize("kind", KINDS)
def test_every_message_is_read_as_rosbags_reads_it(kind):
    read, dice = cdr.reader(STORE, kind, longest=100), random.Random(1)
    for _ in range(8):
        data = build.serialized(anything((Nodetype.NAME, kind), dice))
        ours, theirs = read(memoryview(data)), STORE.deserialize_cdr(data, kind)
        np.testing.assert_equal(dataclasses.asdict(ours), dataclasses.asdict(theirs))


def test_fields_that_nobody_reads_are_stepped_over():
    message = build.detections(0, [("car", [1, 2, 31, 42]), ("person", [5, 5, 6, 9])])
    read = cdr.reader(STORE, message.__msgtype__, 100, ["detections.header", "detections.results"])
    found = read(memoryview(build.serialized(message))).detections
    assert [(each.header, each.results) for each in found] == [(None, None)] * 2
    assert [each.bbox for each in found] == [each.bbox for each in message.detections]


def test_a_big_endian_message_is_read_too():
    message = build.gaze(1, 2.0, 3.0)
    data = STORE.serialize_cdr(message, message.__msgtype__, little_endian=False)
    assert Decoder(Topic("/gaze", message.__msgtype__, 1, "cdr", ""))(data) == message


def test_a_message_that_is_cut_or_goes_on_is_refused():
    message = build.detections_3d(0, [build.Thing(10, 0)])
    data, decode = (
        build.serialized(message),
        Decoder(Topic("/o", message.__msgtype__, 1, "cdr", "")),
    )
    for damaged in [*(data[:end] for end in range(len(data))), data + bytes(4)]:
        with pytest.raises(BadMessageError, match="unreadable message"):
            decode(damaged)


def test_a_definition_of_another_layout_is_followed():
    kind = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
    decode = Decoder(Topic("/video", kind, 1, "cdr", "uint8 flags # the first\nuint8[] data"))
    assert decode(b"\0\1\0\0\7\0\0\0\1\0\0\0\5").data.tolist() == [5]
