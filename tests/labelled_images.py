"""Folders of pictures in which a wide red block is a car and a tall green one a person."""

import cv2
import numpy as np

WIDTH, HEIGHT = 128, 96
_SHAPES = (((30, 18), (40, 40, 220)), ((12, 28), (40, 220, 40)))


def write_blocks(folder, count, seed=0):
    """Write images with YOLO labels, and return the folder."""
    random = np.random.default_rng(seed)
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    (folder / "classes.txt").write_text("car\nperson\n")
    for number in range(count):
        image, lines = random.integers(60, 120, (HEIGHT, WIDTH, 1), np.uint8).repeat(3, 2), []
        for kind, half in enumerate(random.permutation(2)):
            size, colour = _SHAPES[kind]
            width, height = (random.uniform(0.8, 1.3) * np.array(size)).astype(int)
            left = half * WIDTH // 2 + random.integers(WIDTH // 2 - width)
            top = random.integers(HEIGHT - height)
            image[top : top + height, left : left + width] = colour
            box = np.array([[left + width / 2, top + height / 2], [width, height]])
            lines.append(" ".join(map(str, [kind, *(box / (WIDTH, HEIGHT)).ravel()])))
        cv2.imwrite(str(folder / f"images/{number}.png"), image)
        (folder / f"labels/{number}.txt").write_text("\n".join(lines))
    return folder
