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
    from gaze_fusion_ros.adapters.bags.bag import Bag
    from gaze_fusion_ros.adapters.settings_file import load_settings
    from gaze_fusion_ros.adapters.survey import Survey

    settings = load_settings(config, overrides)
    with Bag(bag) as opened:
        survey = Survey(opened, settings)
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
            "missing": survey.problems,
            "limits": survey.roles.limits,
            "losses": opened.losses,
        }
    if as_json:
        print(json.dumps(report))
    else:
        _show(report)


def _show(report: dict[str, Any]) -> None:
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
    console.print("Not ready to replay." if report["missing"] else "Ready to replay.")
