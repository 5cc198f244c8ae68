"""The overlay's colours, in OpenCV's order. Road users have the hues that they have in RViz."""

from typing import TypeAlias

Colour: TypeAlias = tuple[int, int, int]

WHITE: Colour = (255, 255, 255)
INK: Colour = (28, 24, 22)
GAZE: Colour = (255, 150, 255)
COLOURS: dict[str, Colour] = {
    "alert": (40, 40, 225),
    "advisory": (0, 175, 255),
    "noticed": (120, 225, 80),
    "not noticed": (255, 175, 95),
    "unknown": (205, 205, 205),
}


def text_on(fill: Colour) -> Colour:
    """Return whichever of ink and white is legible on this colour."""
    blue, green, red = fill
    return INK if 0.114 * blue + 0.587 * green + 0.299 * red > 128 else WHITE
