"""`gaze-fusion run` and `play`, and the nodes as programs of their own for `ros2 launch`."""

import math
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.options import (
    BackendChoice,
    ConfigFile,
    ModelName,
    Overrides,
    settings_for,
)
from gaze_fusion_ros.cli.terminal import note, plain_errors
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.nodes.installation import require_ros


def run(
    *,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Record the drive to a new file in DIR.")
    ] = None,
    mode: Annotated[
        str | None, typer.Option("--mode", metavar="MODE", help="gaze-aware, gaze-blind or shadow.")
    ] = None,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Run the live nodes until Ctrl-C."""
    with suppress(KeyboardInterrupt):
        given = {"recording.folder": record, "warnings.mode": mode}
        overrides = [*(overrides or []), *(f"{k}={v}" for k, v in given.items() if v is not None)]
        settings = settings_for(config, overrides, model=model, backend=backend)
        require_ros()
        from gaze_fusion_ros.nodes.perception import PerceptionNode
        from gaze_fusion_ros.nodes.process import spin
        from gaze_fusion_ros.nodes.pupil_core import PupilCoreNode
        from gaze_fusion_ros.nodes.pupils import PupilNode
        from gaze_fusion_ros.nodes.tones import ToneNode

        nodes: list[type] = [PerceptionNode, PupilNode]
        if settings.pupil_core.enabled:
            nodes.append(PupilCoreNode)
        if settings.tones.enabled:
            nodes.append(ToneNode)
        spin([partial(node, settings) for node in nodes])


def _program(module: str, name: str) -> None:
    """Run one node, with its settings from `--ros-args`."""
    with plain_errors(), suppress(KeyboardInterrupt):
        require_ros()
        from gaze_fusion_ros.nodes.process import spin

        spin([getattr(import_module(f"gaze_fusion_ros.nodes.{module}"), name)], sys.argv)


perception_node = partial(_program, "perception", "PerceptionNode")
pupils_node = partial(_program, "pupils", "PupilNode")
pupil_core_node = partial(_program, "pupil_core", "PupilCoreNode")
tones_node = partial(_program, "tones", "ToneNode")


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
        from gaze_fusion_ros.formats.bags.bag import Bag
        from gaze_fusion_ros.formats.bags.playback import Playback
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
