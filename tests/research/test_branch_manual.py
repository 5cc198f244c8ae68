"""The manual's lines that attach the branch, run on stand-ins for the paper's models."""

import torch
import transformers
from torch import nn

from tests.test_docs import FENCE, ROOT


class StandInPlanner(nn.Module):
    """Like UniAD and VAD, it decodes a query from a bird's-eye view, with the sequence first."""

    def __init__(self):
        super().__init__()
        self.query = nn.Parameter(torch.randn(1, 1, 256))
        self.decoder = nn.TransformerDecoderLayer(256, 8, 32, dropout=0.0)
        self.head = nn.Linear(256, 12)

    def forward(self, view):
        return self.head(self.decoder(self.query.expand(-1, view.shape[1], -1), view)).abs().mean()


def test_the_manuals_lines_give_each_kind_of_model_attention():
    page = (ROOT / "docs" / "research.md").read_text(encoding="utf-8")
    (lines,) = (block for block in FENCE.findall(page) if "AttentionBranch" in block)
    torch.manual_seed(0)
    queries, objects = torch.randn(2, 32, 768), torch.randn(2, 5, 256)
    planner, view = StandInPlanner(), torch.randn(9, 2, 256)
    names = {"planner": planner, "batch": view, "maps": torch.rand(2, 6, 36, 64)}
    names |= {"queries": queries, "object_queries": objects}
    before = planner(view)
    exec(lines, names)

    assert names["loss"] == before
    names["loss"].backward()
    assert names["branch"].cross_attention.output.weight.grad.any()
    assert torch.equal(names["object_queries"], objects)

    config = transformers.Blip2QFormerConfig(
        num_hidden_layers=1, intermediate_size=8, encoder_hidden_size=8
    )
    former, picture = transformers.Blip2QFormerModel(config).eval(), torch.randn(2, 4, 8)
    plain, joined = (
        former(each, encoder_hidden_states=picture).last_hidden_state[:, :32]
        for each in (queries, names["queries"])
    )
    assert not torch.allclose(plain, joined, atol=1e-3)
