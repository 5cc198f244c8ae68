"""`models export`. Nothing here uses the network: the models are folders that the tests write."""

import numpy as np
import pytest

from gaze_fusion_ros.cli import models as commands
from gaze_fusion_ros.config import DetectorSettings
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.support import extras
from tests.detection.exported_networks import NAMES, write_hugging_face


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZE_FUSION_MODELS", str(tmp_path / "store"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return tmp_path / "store"


def test_without_transformers_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(GazeFusionError, match=r"pip install '.\[export\]'"):
        commands.export("someone/detr")


@pytest.mark.parametrize("source", ["detr", "../detr", "/no/folder", "a/b/c"])
def test_a_source_that_is_no_folder_and_no_hub_name_is_refused(source):
    with pytest.raises(GazeFusionError, match="neither a folder nor the name"):
        commands.export(source)


def test_pickled_weights_are_never_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: True)
    (tmp_path / "pytorch_model.bin").write_bytes(b"weights")
    with pytest.raises(GazeFusionError, match=r"no model\.safetensors"):
        commands.export(str(tmp_path))


def test_an_export_is_not_replaced_unasked_and_cannot_be_calibrated(store):
    write_hugging_face(store / "someone/detr")
    with pytest.raises(GazeFusionError, match="--force"):
        commands.export("someone/detr")
    with pytest.raises(GazeFusionError, match="INT8 needs a Darknet model"):
        commands.calibrate([], "someone/detr")


@pytest.fixture
def small_detr():
    transformers = pytest.importorskip("transformers")
    transformers.set_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    config = transformers.DetrConfig(
        backbone_config=backbone,
        d_model=32,
        encoder_layers=1,
        decoder_layers=1,
        num_queries=5,
        init_std=0.3,
        id2label=dict(enumerate(NAMES)),
    )
    return transformers.DetrForObjectDetection(config).eval()


def test_an_export_gives_the_boxes_of_transformers_own_processing(tmp_path, small_detr):
    import transformers

    small_detr.save_pretrained(tmp_path / "mine")
    commands.export(str(tmp_path / "mine"))

    picture = drawn_street(Size(384, 224))
    detector = Detector(DetectorSettings(model="mine", input_side_px=384, device="cpu"))
    found = detector.backend(detector.plan(Size(384, 224))).run(picture)[:5]
    prepare = transformers.DetrImageProcessorPil(do_resize=False)
    own = small_detr(**prepare(picture[..., ::-1].copy(), return_tensors="pt"))
    boxes, scores = own.pred_boxes[0].detach(), own.logits[0].detach().softmax(1)[:, [1, 3]]
    expected = np.hstack([boxes, scores])
    np.testing.assert_allclose(found, expected[np.argsort(-expected[:, 4:].max(axis=1))], atol=1e-4)


def test_a_model_with_no_detection_head_leaves_no_export(tmp_path, small_detr, store):
    small_detr.model.save_pretrained(tmp_path / "headless")
    with pytest.raises(GazeFusionError, match="no trained detector: it lacks"):
        commands.export(str(tmp_path / "headless"))
    assert not list(store.iterdir())
