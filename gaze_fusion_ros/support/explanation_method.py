"""The names of the explanations. `--help` lists them, and must load none of `research`."""

from enum import Enum


class Method(str, Enum):
    """A way from activations and gradients to a heat map."""

    GRAD_CAM = "grad-cam"
    GRAD_CAM_PLUS = "grad-cam++"
    FULLGRAD_CAM = "fullgrad-cam"
    FULLGRAD_CAM_PLUS = "fullgrad-cam++"
    HAG_XAI = "hag-xai"
