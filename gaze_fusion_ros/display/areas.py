"""The gaze's density over the road camera's picture, with the areas, and these as settings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.adapters.settings_file import settings_from, settings_text
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.display.canvas import COLOURS, INK, WHITE, Canvas, TextLabel, at_each_pixel
from gaze_fusion_ros.display.heat_maps import tinted
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted
from gaze_fusion_ros.formats.drive_files import DriveFiles
from gaze_fusion_ros.formats.replay_folder import SUMMARY
from gaze_fusion_ros.formats.summary import Summary
from gaze_fusion_ros.geometry.angles import unit_vector
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import Rigid, unit
from gaze_fusion_ros.samples import CameraImage, Frame
from gaze_fusion_ros.study.areas import (
    CELL_DEG,
    CELLS_DEG,
    Area,
    GazeDensity,
    areas_of,
    frames_gaze,
    regions_text,
)
from gaze_fusion_ros.support.arrays import Floats, Image
from gaze_fusion_ros.support.staging import check_files, staged_files

PICTURE, SETTINGS = "areas.png", "areas.yaml"

_WIDTH_PX, _TICK_DEG = 1200, 10
_LEAST_VIEW_DEG = np.array([-60.0, -40, 60, 30])
_BORDER_PX = (44, 72, 90, 24)  # Top, bottom, left and right.
_SMOOTHING_DEG = 1.0
# Nearly all of the time is spent straight ahead. A logarithm keeps the mirrors visible beside it.
_CONTRAST = 10_000
_GROUND = 50
_KNOWN, _PROPOSED = COLOURS["noticed"], COLOURS["not noticed"]
_FITTED_LOOKS = 600


@dataclass(frozen=True, slots=True, eq=False)
class Areas:
    """What some replays show of the areas."""

    known: list[Area]
    proposed: list[Area]
    density: GazeDensity
    png: bytes
    settings_text: str
    """The settings, with the proposed areas added to `gaze.regions`."""


def find_areas(
    folders: Sequence[Path], settings: Settings | None = None, *, outline: bool = False
) -> Areas | None:
    """Pool the gaze of these replays, or return None if they have none.

    Without `settings`, those that the replays share are taken. With `outline`, or if any replay
    was blurred, the camera's picture is left out.
    """
    summaries = list(map(_summary, folders))
    density = GazeDensity()
    for folder in folders:
        density.add(folder)
    if not density.seconds.any():
        return None
    given = dotted(settings, only_given=True) if settings else _shared(summaries)
    gaze = settings_from(given).gaze
    known, proposed = areas_of(gaze), density.propose(gaze)
    view = next(filter(None, map(_road_view, folders, summaries)), None)
    is_private = any(each.settings.get("outputs", {}).get("blur") for each in summaries)
    view = (view[0], None) if view and (outline or is_private) else view
    drives = f"{len(folders)} drive{'s' * (len(folders) > 1)}"
    picture = _Plot(density, known + proposed).draw(view, known, proposed, drives)
    edited = settings_from(given | {"gaze.regions": regions_text(known + proposed)})
    png = cv2.imencode(".png", picture)[1].tobytes()
    return Areas(known, proposed, density, png, settings_text(edited, only_given=True))


def write_areas(
    folders: Sequence[Path],
    out: Path,
    settings: Settings | None = None,
    *,
    names: Sequence[str] = (PICTURE, SETTINGS),
    outline: bool = False,
    force: bool = False,
) -> Areas | None:
    """Write the picture and the settings file, or those `names`. Without gaze, write nothing."""
    # Each is an output of its own, so that the picture can be drawn again beside an edited file.
    for name in names:
        check_files(out, [name], (), force=force)
    if areas := find_areas(folders, settings, outline=outline):
        for name in names:
            with staged_files(out, [name], force=force) as scratch:
                content = areas.png if name == PICTURE else areas.settings_text.encode()
                (scratch / name).write_bytes(content)
    return areas


def _summary(folder: Path) -> Summary:
    try:
        return Summary.model_validate_json((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        raise GazeFusionError(
            f"{folder} has no {SUMMARY} of a replay. Name a folder that `replay` has written."
        ) from None


def _shared(summaries: Sequence[Summary]) -> dict[str, object]:
    """Return the settings that all have changed in the same way."""
    shared = {}
    for key, default in dotted(Settings()).items():
        section, name = key.split(".")
        values = {each.settings.get(section, {}).get(name, default) for each in summaries}
        if len(values) == 1 and default not in values:
            shared[key] = values.pop()
    return shared


def _road_view(folder: Path, summary: Summary) -> tuple[Camera, Image | None] | None:
    """Return the road camera and its first replayed picture, or None if the recording is gone."""
    try:
        files = DriveFiles((Path(summary.bag),), start_s=summary.start_s)
        with Drive(files, settings_from(_shared([summary])), "shown") as drive:
            first = next((each for each in drive if isinstance(each, Frame | CameraImage)), None)
            if first is None:
                return None
            image = first.image if isinstance(first, Frame) else first.decode(1)
    except (GazeFusionError, OSError):
        return None
    return _as_replayed(first.camera, folder), image


def _as_replayed(camera: Camera, folder: Path) -> Camera:
    """A replay may have found the camera's angles itself. Its pixels and directions tell them."""
    known = (gaze for _, gaze, _ in frames_gaze(folder) if gaze and gaze["pixel"])
    looks = list(islice(known, _FITTED_LOOKS))
    if len({tuple(gaze["pixel"]) for gaze in looks}) < 2:
        return camera
    rays = unit(camera.lens.rays(np.array([gaze["pixel"] for gaze in looks])))
    vectors = [unit_vector(*np.radians(gaze["direction_deg"])) for gaze in looks]
    rotation = Rotation.align_vectors(np.array(vectors), rays)[0].as_matrix()
    return replace(camera, base_from_camera=Rigid(rotation, camera.base_from_camera.translation))


class _Plot:
    """Azimuth grows to the left, so the picture is the driver's view."""

    def __init__(self, density: GazeDensity, areas: Sequence[Area]) -> None:
        self._density = density
        looked = CELLS_DEG[density.seconds > 0]
        ends = [_LEAST_VIEW_DEG.reshape(2, 2), *(area.bounds_deg.reshape(2, 2) for area in areas)]
        ends_deg = np.vstack([*ends, np.percentile(looked, [1, 99], axis=0)]).clip(-180, 180)
        self._least_deg, self._most_deg = ends_deg.min(axis=0) - 5, ends_deg.max(axis=0) + 5
        self._px_per_deg = _WIDTH_PX / (self._most_deg - self._least_deg).max()

    def draw(
        self,
        view: tuple[Camera, Image | None] | None,
        known: Sequence[Area],
        proposed: Sequence[Area],
        drives: str,
    ) -> Image:
        picture = cv2.copyMakeBorder(self._heat(view), *_BORDER_PX, cv2.BORDER_CONSTANT, value=INK)
        canvas = Canvas(np.asarray(picture, np.uint8))
        self._axes(canvas)
        minutes = self._density.seconds.sum() / 60
        title = f"{minutes:.1f} min of resting gaze from {drives}, on a logarithmic scale"
        canvas.place(TextLabel(title, INK, size=14), [(_BORDER_PX[2], 10)])
        canvas.place(TextLabel("proposed", _PROPOSED), [(canvas.width - 130, 12)])
        canvas.place(TextLabel("in the settings", _KNOWN), [(canvas.width - 290, 12)])
        for areas, colour in ((known, _KNOWN), (proposed, _PROPOSED)):
            for area in areas:
                corners = self._pixels(area.bounds_deg[[2, 3, 0, 3, 0, 1, 2, 1, 2, 3]])
                canvas.strokes([corners], colour, 2)
                label = TextLabel(f"{area.name}, {self._density.share(area):.1%}", colour)
                (left, top), (_, bottom), (_, height) = (
                    corners[0],
                    corners[2],
                    canvas.measure(label),
                )
                rows = top - height - 2, bottom + 3, top - 2 * height - 4, bottom + height + 5
                canvas.place(label, [(left, row) for row in rows])
        return canvas.finish()

    def _heat(self, view: tuple[Camera, Image | None] | None) -> Image:
        width, height = ((self._most_deg - self._least_deg) * self._px_per_deg).astype(int)
        window = slice(0, height), slice(0, width)
        angles_deg = at_each_pixel(window, lambda px: self._most_deg - px / self._px_per_deg)
        smooth = ndimage.gaussian_filter(self._density.seconds, _SMOOTHING_DEG / CELL_DEG)
        levels = np.log1p(_CONTRAST * smooth / smooth.max()) / np.log1p(_CONTRAST)
        cells = ((angles_deg - CELLS_DEG[0, 0]) / CELL_DEG).transpose(2, 0, 1)
        ground = np.full((height, width, 3), _GROUND, np.uint8)
        if view:
            _paint_view(ground, np.radians(angles_deg), *view)
        return tinted(ground, ndimage.map_coordinates(levels, cells, order=1))

    def _axes(self, canvas: Canvas) -> None:
        (right, bottom), (left, top) = self._least_deg, self._most_deg
        step = _TICK_DEG * int(np.ceil(6 / self._px_per_deg))
        for tick in range(-180, 181, step):
            lines = (tick, top, tick, bottom), (right, tick, left, tick)
            for axis, ends in enumerate(lines):
                if self._least_deg[axis] <= tick <= self._most_deg[axis]:
                    line, label = self._pixels(np.array(ends)), TextLabel(str(tick), INK)
                    canvas.strokes([line], (110, 110, 110), 1, halo=False)
                    size = np.array(canvas.measure(label))
                    x, y = line[1] + size * ((-0.5, 0.2), (-1.1, -0.5))[axis]
                    canvas.place(label, [(x, y)])
        text = "Azimuth in degrees to the left, and elevation in degrees upwards"
        canvas.place(TextLabel(text, INK), [(_BORDER_PX[2], canvas.height - 34)])

    def _pixels(self, angles_deg: Floats) -> Floats:
        corner = np.array([_BORDER_PX[2], _BORDER_PX[0]])
        return np.asarray((self._most_deg - angles_deg.reshape(-1, 2)) * self._px_per_deg + corner)


def _paint_view(ground: Image, angles: Floats, camera: Camera, image: Image | None) -> None:
    """Paint the camera's picture, if there is one, and its outline."""
    azimuth, elevation = angles.reshape(-1, 2).T
    vectors = np.column_stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
    size = np.array([camera.lens.width, camera.lens.height])
    shares = np.nan_to_num(camera.pixels(vectors) / size, nan=-1).reshape(angles.shape)
    is_seen = ((shares >= 0) & (shares < 1)).all(axis=2)
    if image is not None and image.size:
        columns, rows = (shares[is_seen] * image.shape[1::-1]).astype(int).T
        ground[is_seen] = image[rows, columns]
    ground[is_seen & ~ndimage.binary_erosion(is_seen, iterations=2, border_value=1)] = WHITE
