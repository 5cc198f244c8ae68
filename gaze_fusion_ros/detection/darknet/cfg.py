"""Reads a network from Darknet's `.cfg` file."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gaze_fusion_ros.detection.bounds import check_activations, check_weights_size, read_text
from gaze_fusion_ros.detection.darknet.layers import (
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
from gaze_fusion_ros.support import limits

_WIDEST_PX = 256
"""Of a window, and of a cell in the input. The widest in use are 13 and 128."""
_LARGEST = 2**20
"""Of any other number. The sizes that follow from it have limits of their own."""
_ACTIVATIONS = ("linear", "leaky", "mish")
# Each of these changes what a layer computes, so ignoring one would give wrong boxes.
_UNSUPPORTED_OPTIONS = {
    "antialiasing", "assisted_excitation", "binary", "coordconv", "dilation", "maxpool_depth",
    "new_coords", "scale", "share_index", "stride_x", "stride_y", "weights_type", "xnor",
}  # fmt: skip


def read_network(cfg: Path) -> Network:
    """Parse a `.cfg` file."""
    return parse_network(read_text(cfg), cfg)


def parse_network(text: str, cfg: Path) -> Network:
    """Parse a description. Errors name `cfg` as its origin."""
    sections = list(_sections(text))
    if not sections or sections[0].name not in ("net", "network"):
        raise GazeFusionError(f"{cfg} is no Darknet description: it does not begin with [net]")
    if len(sections) - 1 > limits.NETWORK_LAYERS:
        raise GazeFusionError(
            f"{cfg} has {len(sections) - 1:,} layers, and the limit is {limits.NETWORK_LAYERS:,}. "
            "Use a smaller network."
        )
    stack, section = _Stack(), sections[0]
    try:
        sides_px = (section.number(key, most=limits.NETWORK_SIDE_PX) for key in ("width", "height"))
        side_px = round(math.sqrt(math.prod(sides_px)))
        if section.number("channels", 3) != 3:
            raise ValueError("the input must have three colour channels")
        for section in sections[1:]:
            stack.add(section)
    except ValueError as error:
        raise GazeFusionError(f"{cfg}, [{section.name}] at line {section.line}: {error}") from None
    network = Network(side_px, tuple(stack.layers), tuple(stack.strides), tuple(stack.channels))
    if len({head.classes for head in network.heads.values()}) != 1:
        raise GazeFusionError(f"{cfg} needs [yolo] layers, all with the same number of classes")
    if any(max(network.strides) % stride for stride in network.strides):
        raise GazeFusionError(f"{cfg} has strides that do not all divide the largest")
    check_weights_size(4 * network.floats, cfg)
    check_activations(network.activations(side_px**2), cfg)
    return network


@dataclass(frozen=True, slots=True)
class _Section:
    name: str
    line: int
    options: dict[str, str]

    def numbers(self, key: str, least: int = 0, most: int = _LARGEST) -> list[float]:
        numbers = [float(item) for item in self.options.get(key, "").split(",") if item.strip()]
        if not numbers:
            raise ValueError(f"{key} is missing")
        for number in numbers:
            if not least <= number <= most:
                raise ValueError(f"{key} is {number:g}, and must be from {least:,} to {most:,}")
        return numbers

    def number(
        self, key: str, default: int | None = None, least: int = 1, most: int = _LARGEST
    ) -> int:
        if default is not None and key not in self.options:
            return default
        return int(self.numbers(key, least, most)[0])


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
        if not self.layers and section.name not in ("convolutional", "conv"):
            raise ValueError("the first layer must be a convolution")
        layer, channels, stride = self._parse(section)
        if stride > _WIDEST_PX:
            raise ValueError(f"its cells span {stride:,} pixels, and the limit is {_WIDEST_PX}")
        self._check_inputs(layer)
        self.layers.append(layer)
        self.channels.append(channels)
        self.strides.append(stride)

    def _check_inputs(self, layer: Layer) -> None:
        """Predictions are cut down to our classes, and the first layer's colours are swapped."""
        match layer:
            case Convolution(groups=groups) if groups > 1 and not self.layers:
                raise ValueError("the first layer cannot have groups")
            case Route():
                sources = layer.sources
            case Part():
                sources = (layer.source,)
            case Shortcut():
                sources = (layer.source, len(self.layers) - 1)
            case _:
                sources = (len(self.layers) - 1,)
        if any(isinstance(each, Head) for i in sources for each in self.layers[i : i + 2]):
            raise ValueError("it reads the predictions of a [yolo] layer, which is not supported")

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
                return (
                    MaxPool(section.number("size", step, most=_WIDEST_PX), step),
                    channels,
                    stride * step,
                )
            case "upsample":
                factor = section.number("stride", 2)
                if stride % factor:
                    raise ValueError(f"it divides cells of {stride} pixels by {factor}")
                return Upsample(factor), channels, stride // factor
            case "dropout":
                return Route((len(self.layers) - 1,)), channels, stride
            case "yolo":
                return _head(section, self.layers[-1]), channels, stride
        raise ValueError("this kind of layer is not supported")

    def _sources(self, section: _Section, key: str) -> tuple[int, ...]:
        count = len(self.layers)
        sources = tuple(
            int(n) + (count if int(n) < 0 else 0) for n in section.numbers(key, -_LARGEST)
        )
        if len(sources) > limits.NETWORK_LAYERS:
            raise ValueError(f"{key} names more than {limits.NETWORK_LAYERS:,} layers")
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
        share = _share(channels, groups)
        start = share * section.number("group_id", 0, least=0, most=groups - 1)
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


def _share(channels: int, groups: int) -> int:
    if channels % groups:
        raise ValueError(f"{channels} channels do not divide into {groups} groups")
    return channels // groups


def _convolution(section: _Section, channels: int) -> Convolution:
    size, stride = section.number("size", 1, most=_WIDEST_PX), section.number("stride", 1)
    filters, groups = section.number("filters"), section.number("groups", 1)
    _share(filters, groups)
    is_padded = section.number("pad", 0, least=0)
    padding = size // 2 if is_padded else section.number("padding", 0, least=0)
    # Otherwise its cells would not tile the input, and the boxes would be misplaced.
    if not size - stride <= 2 * padding < size:
        raise ValueError(f"a padding of {padding} does not suit size {size} at stride {stride}")
    activation = section.options.get("activation", "logistic")
    if activation not in _ACTIVATIONS:
        raise ValueError(f"the activation {activation} is not one of {', '.join(_ACTIVATIONS)}")
    return Convolution(
        kernel_shape=(filters, _share(channels, groups), size, size),
        stride=stride,
        padding=padding,
        groups=groups,
        normalised=bool(section.number("batch_normalize", 0, least=0)),
        activation=activation,
    )


def _head(section: _Section, previous: Layer) -> Head:
    sides = section.numbers("anchors")
    mask = section.numbers("mask", most=len(sides) // 2 - 1)
    anchors = tuple((sides[2 * int(i)], sides[2 * int(i) + 1]) for i in mask)
    classes = section.number("classes")
    filters = len(anchors) * (BOX_FIELDS + classes)
    if not isinstance(previous, Convolution) or previous.kernel_shape[0] != filters:
        raise ValueError(f"the layer before it must be a convolution with {filters} filters")
    if previous.groups > 1:
        raise ValueError("the convolution before it cannot have groups")
    scale_xy = section.numbers("scale_x_y", 1)[0] if "scale_x_y" in section.options else 1.0
    return Head(anchors, classes, scale_xy)
