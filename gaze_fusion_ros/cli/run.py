"""`gaze-fusion run` and `play`, and the nodes as programs of their own for `ros2 launch`."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from gaze_fusion_ros.cli.options import BackendChoice, ConfigFile, ModelName, Overrides
from gaze_fusion_ros.cli.terminal import note, plain_errors
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.nodes.installation import require_ros

if TYPE_CHECKING:
    from gaze_fusion_ros.config import Settings

_ROS_ARGS = "--ros-args"


class WithRosArguments(TyperCommand):
    """Keeps all from `--ros-args` up to `--` or the end away from the parser, as ROS does."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Leave ROS's arguments in the context."""
        own: list[str] = []
        theirs: list[str] = ctx.meta.setdefault(_ROS_ARGS, [])
        is_theirs = False
        for word in args:
            is_theirs |= word == _ROS_ARGS
            (theirs if is_theirs else own).append(word)
            is_theirs &= word != "--"
        return super().parse_args(ctx, own)


def run(
    context: typer.Context,
    *,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Record the drive to a new file in DIR.")
    ] = None,
    mode: Annotated[
        str | None, typer.Option("--mode", metavar="MODE", help="gaze-aware, gaze-blind or shadow.")
    ] = None,
    page: Annotated[
        bool, typer.Option("--page", help="Serve the driver's and operator's page on loopback.")
    ] = False,
    model: ModelName = None,
    backend: BackendChoice = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
    _: Annotated[
        bool,
        typer.Option(_ROS_ARGS, help="What follows is ROS's: -r, -p, --params-file and the like."),
    ] = False,
) -> None:
    """Run the live nodes until Ctrl-C."""
    with suppress(KeyboardInterrupt):
        from gaze_fusion_ros.adapters.settings_file import load_settings

        given = {
            "recording.folder": record,
            "warnings.mode": mode,
            "page.enabled": page or None,
            "detector.model": model,
            "detector.backend": backend,
        }
        overrides = [*(overrides or []), *(f"{k}={v}" for k, v in given.items() if v is not None)]
        settings = load_settings(config, overrides)
        require_ros()
        from gaze_fusion_ros.nodes.parameters import given_parameters
        from gaze_fusion_ros.nodes.process import ros, spin

        with ros(arguments := context.meta[_ROS_ARGS]) as is_interrupted:
            if arguments:
                settings = load_settings(config, overrides, given_parameters())
            spin(_nodes(settings), is_interrupted)


def _nodes(settings: "Settings") -> list[Callable[[], Any]]:
    from gaze_fusion_ros.nodes.perception import PerceptionNode
    from gaze_fusion_ros.nodes.pupil_core import PupilCoreNode
    from gaze_fusion_ros.nodes.pupils import PupilNode
    from gaze_fusion_ros.nodes.tones import ToneNode

    nodes: list[type] = [PerceptionNode, PupilNode]
    if settings.pupil_core.enabled:
        nodes.append(PupilCoreNode)
    if settings.tones.enabled:
        nodes.append(ToneNode)
    return [partial(node, settings) for node in nodes]


def _program(module: str, name: str) -> None:
    """Run one node, with its settings from `--ros-args`."""
    with plain_errors(), suppress(KeyboardInterrupt):
        require_ros()
        from gaze_fusion_ros.nodes.process import ros, spin

        node = getattr(import_module(f"gaze_fusion_ros.nodes.{module}"), name)
        with ros(sys.argv) as is_interrupted:
            spin([node], is_interrupted)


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
