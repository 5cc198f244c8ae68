"""`gaze-fusion inspect`: what a bag holds, and what a replay would lack."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from gaze_fusion_ros.cli.options import ConfigFile, Overrides


def inspect(
    bag: Annotated[Path, typer.Argument(help="A rosbag2 folder, or an .mcap, .db3 or .bag file.")],
    *,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Show a bag's topics, their roles, and what a replay lacks."""
    from gaze_fusion_ros.adapters.drive import Drive
    from gaze_fusion_ros.adapters.settings_file import load_settings
    from gaze_fusion_ros.formats.bags.bag import Bag
    from gaze_fusion_ros.formats.bags.dry_run import dropped_inputs
    from gaze_fusion_ros.formats.bags.survey import Survey
    from gaze_fusion_ros.formats.ros.inputs import EYE_ROLES

    settings = load_settings(config, overrides)
    with Bag(bag) as opened:
        survey = Survey(opened, settings)
        topics = survey.roles.topics
        if not (survey.problems or topics.keys().isdisjoint(("pupils", *EYE_ROLES))):
            with Drive(bag, settings) as drive:  # It knows which of the glasses' topics are read.
                topics = drive.topics
        dropped = {} if survey.problems else dropped_inputs(opened, topics, survey.rig)
        report = {
            "topics": [
                {
                    "name": topic.name,
                    "type": topic.type,
                    "messages": topic.messages,
                    "role": survey.roles.of(topic.name),
                }
                for topic in opened.topics.values()
            ],
            "missing": [*survey.problems, *dropped.values()],
            "limits": [*survey.roles.limits, *survey.notes],
            "losses": opened.losses,
        }
    if as_json:
        print(json.dumps(report))
    else:
        lost = ", ".join(survey.roles.topics[role] for role in dropped)
        if survey.problems or "camera" in dropped:
            _show(report, "Not ready to replay.")
        else:
            _show(report, f"A replay would run without {lost}." if lost else "Ready to replay.")


def _show(report: dict[str, Any], verdict: str) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    # Names come from the bag, so nothing in them may act as markup.
    console = Console(markup=False, emoji=False, highlight=False)
    table = Table(
        Column("Topic", overflow="fold"),
        Column("Type", overflow="fold"),
        Column("Messages", justify="right", no_wrap=True),
        Column("Role", no_wrap=True),
        box=None,
        pad_edge=False,
    )
    for topic in report["topics"]:
        table.add_row(topic["name"], topic["type"], str(topic["messages"]), topic["role"])
    console.print(table)
    console.print()
    for heading, key in ("Damage", "losses"), ("Missing", "missing"), ("Note", "limits"):
        for sentence in report[key]:
            console.print(f"{heading}: {sentence}", soft_wrap=True)
    console.print(verdict)
