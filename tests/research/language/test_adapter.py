import json
import shutil

import pytest
import torch
import transformers

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.language.adapter import Adapter
from gaze_fusion_ros.research.language.pictures import OBJECT_FEATURES, Pictures
from gaze_fusion_ros.research.language.smolvlm import SmolVlm
from gaze_fusion_ros.research.language.training import AdaptedModel, read_labelled, train
from gaze_fusion_ros.research.language.wording import QUESTIONS, Facts, Form
from gaze_fusion_ros.simulation.pictures.hazards import write_hazard_pictures
from tests.in_process import in_process

FACTS = [Facts("car", "left", "near", "standing"), Facts("person", "right", "far", "oncoming")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("pictures")
    write_hazard_pictures(out, 7, seed=0)
    return out


def alike_but_for_their_maps():
    objects, maps = torch.zeros(2, 2, OBJECT_FEATURES), torch.zeros(2, 36, 64)
    objects[:, 0, :6] = torch.tensor([0.1, 0.2, 0.4, 0.6, 0.9, 1])
    maps[0, :, :32] = maps[1, :, 32:] = 1
    return Pictures(torch.linspace(-1, 1, 128).reshape(1, 4, 32).repeat(2, 1, 1), objects, maps)


@pytest.mark.parametrize("form", Form)
def test_an_adapter_learns_what_only_the_map_tells_and_is_stored_whole(model, form, tmp_path):
    pictures, replies = alike_but_for_their_maps(), [form.replies(each)[0] for each in FACTS]
    adapter = train(model, pictures, FACTS, form, 10, 0, with_attention=True)
    tokens, aligned = adapter(pictures), adapter.words(adapter.former(pictures))
    words = torch.stack([model.embed(" ".join(facts)) for facts in FACTS]).float()
    assert torch.cdist(aligned.flatten(1), words.flatten(1)).argmin(dim=1).tolist() == [0, 1]
    asked = [form.prompts[0]] * 2
    assert model.loss(tokens, asked, replies) < model.loss(aligned, asked, replies)

    AdaptedModel(model, adapter, "demo").write(tmp_path)
    assert torch.equal(AdaptedModel.read(tmp_path).adapter(pictures), tokens)


@pytest.mark.parametrize("form", Form)
def test_the_control_has_the_same_parameters_and_ignores_the_map(model, form):
    pictures = alike_but_for_their_maps()
    control = train(model, pictures, FACTS, form, 1, 0, with_attention=False)
    control.load_state_dict(Adapter(form, 32, with_attention=True).state_dict())
    assert torch.allclose(*control(pictures), atol=1e-6)


def test_a_greedy_reply_is_the_one_that_the_loss_has_taught(model):
    torch.manual_seed(0)
    tokens, replies = torch.randn(2, 16, 32, requires_grad=True), ["car", "person far"]
    optimiser = torch.optim.Adam([tokens], lr=0.2)
    for _ in range(100):
        optimiser.zero_grad()
        model.loss(tokens, ["What"] * 2, replies).backward()
        optimiser.step()
    assert model.reply(tokens, "What") == replies


def test_no_drive_is_both_trained_on_and_held_out(folder):
    known, held_out = ({path.stem[:-2] for path in each.paths} for each in read_labelled(folder))
    assert (len(known), len(held_out), known & held_out) == (3, 1, set())


def test_the_commands_train_an_adapter_and_answer_with_it(folder, model_folder, tmp_path):
    options = "--model", model_folder, "--steps", 1, "--out", tmp_path
    assert "Commonest answer" in in_process("train", "language", folder, *options)
    image = min((folder / "images").iterdir())
    line = json.loads(in_process("describe", image, "--adapter", tmp_path))
    assert (line["file"], tuple(line["answers"])) == (str(image), QUESTIONS)


def test_pictures_without_the_facts_are_refused(folder, tmp_path):
    shutil.copy(min((folder / "images").iterdir()), tmp_path / "a.jpg")
    (tmp_path / "labels.csv").write_text("image,hazard\na.jpg,car\n")
    with pytest.raises(GazeFusionError, match=r"needs 4 or more groups .* and has 0"):
        read_labelled(tmp_path)


def test_another_kind_of_model_is_refused(tmp_path):
    transformers.LlamaConfig().save_pretrained(tmp_path)
    with pytest.raises(GazeFusionError, match=r"is a llama model\. Give a SmolVLM"):
        SmolVlm(str(tmp_path))
