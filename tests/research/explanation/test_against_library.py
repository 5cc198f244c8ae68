"""Our maps against those of the `grad-cam` library, which `make setup` installs."""

import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

import cv2
import numpy as np
import pytest
import torch

from gaze_fusion_ros.detection.darknet.forward import CandidateFinder
from gaze_fusion_ros.detection.darknet.torch_network import TorchNetwork
from gaze_fusion_ros.detection.plan import corners
from gaze_fusion_ros.research.explanation.methods import heat_map
from gaze_fusion_ros.support.explanation_method import Method
from tests.research.explanation.street import demo_explainer, street

LIBRARY = Path(sys.prefix, "gradcam/pytorch_grad_cam")


@pytest.fixture
def library_class(monkeypatch):
    """Import single modules, with stand-ins for what only augmentation and plotting use."""
    assert LIBRARY.is_dir(), "`make setup` installs grad-cam"
    package = ModuleType(LIBRARY.name)
    package.__path__ = [str(LIBRARY)]
    monkeypatch.setitem(sys.modules, LIBRARY.name, package)
    for name in (
        "torchvision",
        "torchvision.transforms",
        "ttach",
        "matplotlib",
        "matplotlib.lines",
    ):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    return lambda module, name: getattr(import_module(f"{LIBRARY.name}.{module}"), name)


class HookedNetwork(TorchNetwork):
    """Passes the layer that feeds each head through a module, which the library can hook."""

    def __init__(self, plan):
        super().__init__(plan, torch.device("cpu"))
        self.hooks = {index - 2: torch.nn.Identity() for index in plan.darknet.network.heads}

    def to_features(self, image):
        return image

    def after_layer(self, x, index):
        return self.hooks[index](x) if index in self.hooks else x


class Detecting(torch.nn.Module):
    def __init__(self, network, plan):
        super().__init__()
        self.find = CandidateFinder(network, plan)
        self.tells_the_device = torch.nn.Parameter(torch.zeros(1))

    def forward(self, pictures):
        return self.find(pictures)[None]


@pytest.mark.parametrize(
    ("method", "module", "name"),
    [
        (Method.GRAD_CAM, "grad_cam", "GradCAM"),
        (Method.GRAD_CAM_PLUS, "grad_cam_plusplus", "GradCAMPlusPlus"),
        (Method.FULLGRAD_CAM, "hirescam", "HiResCAM"),
        (Method.FULLGRAD_CAM_PLUS, "layer_cam", "LayerCAM"),
    ],
)
def test_each_objects_map_is_the_librarys_at_the_layer_that_feeds_its_head(
    library_class, method, module, name
):
    (image, everything), explainer = street(), demo_explainer()
    size = everything.input_size
    plan = replace(explainer.detector.plan(everything.image_size), image_size=size)
    network = HookedNetwork(plan)
    pixels = torch.from_numpy(cv2.resize(image, size)).permute(2, 0, 1)[None] / 255

    for number in range(len(everything.found)):
        backward = explainer.backpropagate(image, everything.found[np.array([number])])

        def score(candidates, targets=backward.targets):
            boxes = corners(candidates.detach().numpy()).clip(0, 1)
            row = abs(boxes - targets.boxes).sum(axis=1).argmin()
            return candidates[row, 4:][targets.kinds[0]].sum()

        maps = []
        for layer in network.hooks.values():
            with library_class(module, name)(Detecting(network, plan), [layer]) as cam:
                maps.append(cam(pixels.clone().requires_grad_(), [score])[0])
        # A score does not depend on the layers after its own head's, so their maps are empty.
        expected = [each for each in maps if each.any()][-1]
        found = heat_map(backward, method, size=size)
        if method is Method.GRAD_CAM_PLUS:
            # The library adds 1e-6 to a squared gradient, which is much for a sure object.
            assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.9
        else:
            np.testing.assert_allclose(found, expected, atol=0.02)
