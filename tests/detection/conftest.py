import pytest

from benchmarks.fixtures.networks import write_small_model
from benchmarks.fixtures.reference_data import DATA, MODELS
from gaze_fusion_ros.detection.darknet.model import load_model
from gaze_fusion_ros.formats.images import read_image


@pytest.fixture
def small(tmp_path):
    return load_model(str(write_small_model(tmp_path)))


@pytest.fixture(scope="session")
def tiny():
    return load_model(str(MODELS / "yolov4-tiny"))


@pytest.fixture(scope="session")
def stills():
    """Real frames, day and night, that the bundled INT8 table has not seen."""
    return [read_image(path) for path in sorted((DATA / "stills/images").iterdir())[1::2]]
