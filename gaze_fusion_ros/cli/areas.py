"""`gaze-fusion areas`."""

from pathlib import Path
from typing import Annotated

import typer

from gaze_fusion_ros.cli.options import ConfigFile, Overrides, settings_for
from gaze_fusion_ros.errors import GazeFusionError


def areas(
    replays: Annotated[
        list[Path], typer.Argument(metavar="replay", help="Replays' folders, or folders of them.")
    ],
    *,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for areas.png and areas.yaml.")
    ],
    config: ConfigFile = None,
    overrides: Overrides = None,
    outline: Annotated[
        bool, typer.Option("--outline", help="Leave out the camera's picture, for sharing.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier outputs.")] = False,
) -> None:
    """Draw where the gaze rested, and propose areas.

    They come from its clusters. Edit areas.yaml, and give it as --config to draw the picture again.
    """
    from gaze_fusion_ros.display.areas import PICTURE, SETTINGS, write_areas
    from gaze_fusion_ros.formats.replay_folder import replays_in

    settings = settings_for(config, overrides) if config or overrides else None
    is_redraw = any(file.resolve() == (out / SETTINGS).resolve() for file in config or ())
    names = [PICTURE] if is_redraw else [PICTURE, SETTINGS]
    folders = list({each.resolve(): each for path in replays for each in replays_in(path)}.values())
    found = write_areas(
        folders, out, settings, names=names, outline=outline, force=force or is_redraw
    )
    if found is None:
        raise GazeFusionError("These replays have no gaze. Replay the drives with --gaze.")
    for kind, listed in (("In the settings", found.known), ("Proposed", found.proposed)):
        for area in listed:
            print(f"{kind}, with {found.density.share(area):.1%} of the gaze: {area.text}")
    if not found.proposed:
        print("The gaze has no further cluster away from the road ahead.")
    print(f"Written to {' and '.join(str(out / name) for name in names)}")
