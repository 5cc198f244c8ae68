"""Drawn roads whose lines meet at a known place, and viewers who look there."""

import cv2
import numpy as np

WIDTH, HEIGHT = 320, 240


def road(vanishing, size=(WIDTH, HEIGHT)):
    """Return a picture whose lane marks meet at this place, given in 0 to 1."""
    picture, (width, height) = np.full((size[1], size[0], 3), 90, np.uint8), size
    point = round(vanishing[0] * width), round(vanishing[1] * height)
    for offset in (-1.5, -0.6, 0.6, 1.5):
        foot = round(point[0] + offset * height), height
        cv2.line(picture, foot, point, (230, 230, 230), max(height // 120, 1), cv2.LINE_AA)
    return picture


def peak(attention):
    """Return where a map is highest, in 0 to 1."""
    row, column = np.unravel_index(attention.argmax(), attention.shape)
    return (column + 0.5) / attention.shape[1], (row + 0.5) / attention.shape[0]


def write_stills(folder, count=10, draw=road):
    """Drivers look at the vanishing point, and tourists at the top left."""
    random, rows = np.random.default_rng(0), ["image,group,x,y"]
    (folder / "images").mkdir(parents=True)
    for number in range(count):
        vanishing = random.uniform(0.3, 0.7, 2)
        cv2.imwrite(str(folder / f"images/{number}.jpg"), draw(vanishing))
        for group, place in (("drivers", vanishing), ("tourists", (0.15, 0.15))):
            pixels = random.normal(place, 0.02, (30, 2)) * (WIDTH, HEIGHT)
            rows += [f"{number}.jpg,{group},{x:.1f},{y:.1f}" for x, y in pixels]
    (folder / "fixations.csv").write_text("\n".join(rows) + "\n")
    return folder
