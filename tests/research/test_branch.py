import pytest
import torch
from torch import nn

from gaze_fusion_ros.research.branch import AttentionBranch, AttentionEncoder

SHAPES = [(3, 12), (3, 7, 12), (3, 12, 5, 6)]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def spots(columns):
    maps = torch.zeros(len(columns), 36, 64)
    for sample, column in enumerate(columns):
        maps[sample, 14:22, column : column + 8] = 1
    return maps


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("theirs", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("ours", [torch.float32, torch.float16])
def test_a_new_branch_is_exactly_the_identity(shape, theirs, ours):
    features, counts = torch.randn(shape, dtype=theirs), 1e6 * torch.rand(3, 36, 64)
    fused = AttentionBranch(12).to(ours)(features, counts)
    torch.testing.assert_close(fused, features, rtol=0, atol=0)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_parameter_has_a_gradient_by_the_second_step(shape):
    branch, features, maps = AttentionBranch(12), torch.randn(shape), torch.rand(3, 36, 64)
    optimiser = torch.optim.SGD(branch.parameters(), lr=0.1)
    for _ in range(2):
        optimiser.zero_grad()
        branch(features, maps).square().mean().backward()
        optimiser.step()
    assert [name for name, value in branch.named_parameters() if not value.grad.any()] == []


def test_a_frozen_model_learns_what_only_the_map_tells():
    model = nn.Sequential(nn.Linear(4, 12), nn.Linear(12, 1)).requires_grad_(False)
    inputs, maps, sides = torch.ones(2, 4), spots([8, 48]), torch.tensor([[-1.0], [1.0]])
    before, branch = model(inputs), AttentionBranch(12, width=16)
    optimiser = torch.optim.Adam(branch.parameters(), lr=0.01)
    for _ in range(80):
        with branch.after(model[0], maps):
            loss = (model(inputs) - sides).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    assert loss < 0.1  # Without the map, 1 is the least.
    assert torch.equal(model(inputs), before)


def test_tokens_do_not_depend_on_a_maps_size_or_scale():
    encoder, maps = AttentionEncoder(), torch.rand(2, 20, 32)
    larger = maps.repeat_interleave(3, 1).repeat_interleave(3, 2)
    assert torch.allclose(encoder(maps * 1e-4), encoder(larger * 255), atol=1e-4)
    assert encoder(torch.zeros(2, 9, 9)).isfinite().all()


def test_each_camera_has_its_own_tokens():
    encoder = AttentionEncoder(16, grid=(2, 3), cameras=6)
    assert encoder(torch.rand(2, 6, 36, 64)).shape == (2, 36, 16)
    with pytest.raises(ValueError, match=r"\(batch, 6, height, width\), not \(2, 36, 64\)"):
        encoder(torch.rand(2, 36, 64))


def test_features_may_have_the_sequence_first_if_that_is_said():
    branch, turned = AttentionBranch(12), AttentionBranch(12, batch_first=False)
    nn.init.normal_(branch.cross_attention.output.weight)
    turned.load_state_dict(branch.state_dict())
    features, maps = torch.randn(7, 3, 12), torch.rand(3, 36, 64)
    assert torch.equal(turned(features, maps), branch(features.swapaxes(0, 1), maps).swapaxes(0, 1))
    with pytest.raises(ValueError, match="check batch_first"):
        branch(features, maps)


def test_the_first_of_a_layers_tuple_is_fused():
    branch, layer = AttentionBranch(12), nn.MultiheadAttention(12, 2, batch_first=True)
    nn.init.normal_(branch.cross_attention.output.weight)
    inputs, maps = [torch.randn(3, 7, 12)] * 3, torch.rand(3, 36, 64)
    features, weights = layer(*inputs)
    with branch.after(layer, maps):
        torch.testing.assert_close(layer(*inputs), (branch(features, maps), weights))


def test_a_layer_that_cannot_be_fused_is_refused():
    branch, layer, maps = AttentionBranch(12), nn.Identity(), torch.rand(3, 36, 64)
    with pytest.raises(TypeError, match="Identity returns a dict"), branch.after(layer, maps):
        layer({"bev": torch.randn(3, 12)})
    with pytest.raises(RuntimeError, match="Identity was never called"), branch.after(layer, maps):
        layer.forward(torch.randn(3, 12))
