import tracemalloc
from dataclasses import replace

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.formats.ros.transforms import TransformTree


def links(time_s, *pairs):
    moved = (build.transform(parent, child, (time_s, 0, 0)) for parent, child in pairs)
    return build.tf_static(
        *(replace(each, header=build.header(time_s, each.header.frame_id)) for each in moved)
    )


def test_a_chain_of_moving_frames_is_followed_whichever_link_comes_first():
    localisation = TransformTree("base_link")
    localisation.add(links(0, ("footprint", "base_link")), static=True)
    for time_s in (1, 2, 3):
        localisation.add(links(time_s, ("map", "odom"), ("odom", "footprint")), static=False)
    assert localisation.from_base("map", build.stamp_ns(2.5)).translation[0] == 5


def test_frames_that_other_nodes_give_to_passing_objects_are_not_kept():
    localisation = TransformTree("base_link")
    messages = [links(1, ("map", f"object_{n}")) for n in range(1000)]
    tracemalloc.start()
    for message in messages:
        localisation.add(message, static=False)
    kept_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept_bytes < 200_000
