"""`gaze-fusion train`, with one module a model."""

import typer

from gaze_fusion_ros.cli.train_attention import attention
from gaze_fusion_ros.cli.train_awareness import awareness
from gaze_fusion_ros.cli.train_detector import detector
from gaze_fusion_ros.cli.train_explanation import explanation

train = typer.Typer(help="Train a model on your own data.", no_args_is_help=True)
train.command()(attention)
train.command()(awareness)
train.command()(detector)
train.command()(explanation)
