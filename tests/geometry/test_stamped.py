from gaze_fusion_ros.geometry.stamped import StampedBuffer
from gaze_fusion_ros.samples import GazePoint


def holding(stamps, capacity=10):
    buffer = StampedBuffer(capacity)
    for stamp_ns in stamps:
        buffer.add(GazePoint(stamp_ns, None))
    return buffer


def stamps_of(samples):
    return [sample.stamp_ns for sample in samples]


def test_what_lies_outside_an_interval_is_handed_out_in_order_of_arrival():
    buffer = holding([9, 3, 1, 5, 2])
    assert stamps_of(buffer.keep_between(3, 5)) == [9, 1, 2]
    assert len(buffer) == 2


def test_a_full_buffer_loses_the_first_to_arrive_even_after_some_were_taken():
    buffer = holding([0, 7, 2], capacity=3)
    buffer.keep_between(1, 9)
    for stamp_ns in 3, 4:
        buffer.add(GazePoint(stamp_ns, None))
    assert buffer.is_full
    assert stamps_of(buffer.keep_between(9, 9)) == [2, 3, 4]
