"""What `train detector` and `evaluate` share: their options for labelled images."""

from typing import Annotated

import typer

ClassNames = Annotated[
    str | None,
    typer.Option(
        "--classes",
        metavar="NAMES",
        help="What YOLO labels' numbers mean: coco, a file, or names between commas. "
        "Default: a classes.txt, .names or data.yaml file near the labels.",
    ),
]
ClassRules = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="FROM=TO",
        help="Take classes of the labels and of the model for one of ours, as in truck,bus=car "
        "or crowd=ignore. May be repeated.",
    ),
]
