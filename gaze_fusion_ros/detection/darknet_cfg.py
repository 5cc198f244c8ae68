"""Reads a network from Darknet's `.cfg` file."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gaze_fusion_ros.detection.darknet import (
    BOX_FIELDS,
    Convolution,
    Head,
    Layer,
    MaxPool,
    Network,
    Part,
    Route,
    Shortcut,
    Upsample,
)
from gaze_fusion_ros.errors import GazeFusionError

_ACTIVATIONS = ("linear", "leaky", "mish")
# Each of these changes what a layer computes, so ignoring one would give wrong boxes.
_UNSUPPORTED_OPTIONS = {
    "antialiasing", "assisted_excitation", "binary", "coordconv", "dilation", "maxpool_depth",
    "new_coords", "scale", "share_index", "stride_x", "stride_y", "weights_type", "xnor",
}  # fmt: skip


def read_network(cfg: Path) -> Network:
    """Parse a `.cfg` file."""
    return parse_network(cfg.read_text(encoding="utf-8-sig", errors="replace"), cfg)


def parse_network(text: str, cfg: Path) -> Network:
    """Parse a description. Errors name `cfg` as its origin."""
    sections = list(_sections(text))
    if not sections or sections[0].name not in ("net", "network"):
        raise GazeFusionError(f"{cfg} is no Darknet description: it does not begin with [net]")
    stack, section = _Stack(), sections[0]
    try:
        side_px = round(math.sqrt(section.number("width") * section.number("height")))
        if section.number("channels", 3) != 3:
            raise ValueError("the input must have three colour channels")
        for section in sections[1:]:
            stack.add(section)
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise GazeFusionError(f"{cfg}, [{section.name}] at line {section.line}: {error}") from None
    network = Network(side_px, tuple(stack.layers), tuple(stack.strides))
    if len({head.classes for head in network.heads.values()}) != 1:
        raise GazeFusionError(f"{cfg} needs [yolo] layers, all with the same number of classes")
    return network


@dataclass(frozen=True, slots=True)
class _Section:
    name: str
    line: int
    options: dict[str, str]

    def numbers(self, key: str) -> list[float]:
        if key not in self.options:
            raise ValueError(f"{key} is missing")
        return [float(item) for item in self.options[key].split(",") if item.strip()]

    def number(self, key: str, default: int | None = None) -> int:
        return int(self.numbers(key)[0]) if default is None or key in self.options else default


def _sections(text: str) -> Iterator[_Section]:
    options: dict[str, str] = {}
    for number, raw in enumerate(text.splitlines(), start=1):
        line = raw.partition("#")[0].strip()
        if line.startswith("["):
            options = {}
            yield _Section(line.strip("[] "), number, options)
        elif "=" in line and not line.startswith(";"):
            key, _, value = line.partition("=")
            options.setdefault(key.strip(), value.strip())


class _Stack:
    """The layers parsed so far, with the shape of each one's output."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.channels: list[int] = []
        self.strides: list[int] = []

    def add(self, section: _Section) -> None:
        for key in sorted(_UNSUPPORTED_OPTIONS & section.options.keys()):
            if section.options[key] != "0":
                raise ValueError(f"the option {key} is not supported")
        layer, channels, stride = self._parse(section)
        self.layers.append(layer)
        self.channels.append(channels)
        self.strides.append(stride)

    def _parse(self, section: _Section) -> tuple[Layer, int, int]:
        channels, stride = (self.channels[-1], self.strides[-1]) if self.layers else (3, 1)
        match section.name:
            case "convolutional" | "conv":
                layer = _convolution(section, channels)
                return layer, layer.kernel_shape[0], stride * layer.stride
            case "route":
                return self._route(section)
            case "shortcut":
                return self._shortcut(section), channels, stride
            case "maxpool" | "max":
                step = section.number("stride", 1)
                return MaxPool(section.number("size", step), step), channels, stride * step
            case "upsample":
                factor = section.number("stride", 2)
                return Upsample(factor), channels, stride // factor
            case "dropout":
                return Route((len(self.layers) - 1,)), channels, stride
            case "yolo":
                return _head(section, self.layers[-1]), channels, stride
        raise ValueError("this kind of layer is not supported")

    def _sources(self, section: _Section, key: str) -> tuple[int, ...]:
        count = len(self.layers)
        sources = tuple(int(n) + (count if n < 0 else 0) for n in section.numbers(key))
        if not all(0 <= source < count for source in sources):
            raise ValueError(f"{key} names a layer that does not come before it")
        return sources

    def _route(self, section: _Section) -> tuple[Layer, int, int]:
        sources, groups = self._sources(section, "layers"), section.number("groups", 1)
        channels, stride = sum(self.channels[i] for i in sources), self.strides[sources[0]]
        if any(self.strides[i] != stride for i in sources):
            raise ValueError("it joins layers of different sizes")
        if groups == 1:
            return Route(sources), channels, stride
        if len(sources) > 1:
            raise ValueError("groups of several layers are not supported")
        share = channels // groups
        start = share * section.number("group_id", 0)
        return Part(sources[0], start, start + share), share, stride

    def _shortcut(self, section: _Section) -> Shortcut:
        source, *others = self._sources(section, "from")
        alike = (self.channels[source], self.strides[source]) == (
            self.channels[-1],
            self.strides[-1],
        )
        if others or not alike or section.options.get("activation", "linear") != "linear":
            raise ValueError("only a linear sum of two layers of one shape is supported")
        return Shortcut(source)


def _convolution(section: _Section, channels: int) -> Convolution:
    size, groups = section.number("size", 1), section.number("groups", 1)
    activation = section.options.get("activation", "logistic")
    if activation not in _ACTIVATIONS:
        raise ValueError(f"the activation {activation} is not one of {', '.join(_ACTIVATIONS)}")
    return Convolution(
        kernel_shape=(section.number("filters"), channels // groups, size, size),
        stride=section.number("stride", 1),
        padding=size // 2 if section.number("pad", 0) else section.number("padding", 0),
        groups=groups,
        normalised=bool(section.number("batch_normalize", 0)),
        activation=activation,
    )


def _head(section: _Section, previous: Layer) -> Head:
    sides = section.numbers("anchors")
    anchors = tuple((sides[2 * int(i)], sides[2 * int(i) + 1]) for i in section.numbers("mask"))
    classes = section.number("classes")
    filters = len(anchors) * (BOX_FIELDS + classes)
    if not isinstance(previous, Convolution) or previous.kernel_shape[0] != filters:
        raise ValueError(f"the layer before it must be a convolution with {filters} filters")
    return Head(anchors, classes, float(section.options.get("scale_x_y", 1)))
