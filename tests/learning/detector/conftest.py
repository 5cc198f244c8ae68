import pytest
import torch

from gaze_fusion_ros.evaluation.images.dataset import read_dataset
from gaze_fusion_ros.evaluation.images.labels import ClassMap
from tests.labelled_images import write_blocks


@pytest.fixture(autouse=True)
def one_thread():
    """Such small networks only lose by more, above all on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def blocks_folder(tmp_path_factory):
    return write_blocks(tmp_path_factory.mktemp("blocks"), 24)


@pytest.fixture(scope="session")
def blocks(blocks_folder):
    return read_dataset(blocks_folder, None, ClassMap(), print, lambda *_: None)
