"""`gaze-fusion play`."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.terminal import note
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.nodes.installation import require_ros


def play(
    bag: Annotated[Path, typer.Argument(help="A rosbag2 folder or file, or a ROS 1 bag.")],
    *,
    rate: Annotated[float, typer.Option(metavar="R", help="2 plays twice as fast.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Begin again until Ctrl-C.")] = False,
    clock: Annotated[bool, typer.Option("--clock", help="Publish the time on /clock.")] = False,
) -> None:
    """Publish a bag's inputs, for machines without `ros2 bag`.

    The messages keep their own stamps.
    """
    if not 0 < rate < math.inf:
        raise GazeFusionError(f"--rate is {rate}, but it must be a number above 0.")
    with suppress(KeyboardInterrupt):
        require_ros()
        from gaze_fusion_ros.adapters.bags.bag import Bag
        from gaze_fusion_ros.adapters.playback import Playback
        from gaze_fusion_ros.nodes.player import Player
        from gaze_fusion_ros.nodes.process import ros

        with Bag(bag) as opened, ros() as is_interrupted:
            playback = Playback(opened)
            player = Player(playback, is_interrupted, clock=clock)
            player.lead_in(note)
            sent = player.play(rate)
            while loop and sent and not is_interrupted():
                sent += player.play(rate)
            player.lead_out()
            player.destroy_node()
            print(f"Published {sent} messages", *playback.losses, sep="\n")
