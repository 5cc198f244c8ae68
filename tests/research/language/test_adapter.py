import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.language.adapter import Adapter
from gaze_fusion_ros.research.language.pictures import OBJECT_FEATURES, Pictures, look_at
from gaze_fusion_ros.research.language.smolvlm import SmolVlm
from gaze_fusion_ros.research.language.training import AdaptedModel, read_labelled, train
from gaze_fusion_ros.research.language.wording import Facts, Form
from gaze_fusion_ros.simulation.pictures.hazards import write_hazard_pictures
from gaze_fusion_ros.support.cache import cache_folder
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
    parts = read_labelled(folder, Form.QUESTIONS)
    known, held_out = ({path.stem[:-2] for path in each.paths} for each in parts)
    assert (len(known), len(held_out), known & held_out) == (3, 1, set())


@pytest.mark.parametrize("form", Form)
def test_the_commands_train_an_adapter_and_answer_with_it(folder, model_folder, form, tmp_path):
    options = "--model", model_folder, "--form", form.value, "--steps", 1, "--out", tmp_path
    assert "Commonest answer" in in_process("train", "language", folder, *options)
    image = min((folder / "images").iterdir())
    line = json.loads(in_process("describe", image, "--adapter", tmp_path))
    assert (line["file"], tuple(line["answers"])) == (str(image), tuple(form.prompts))


def test_pictures_without_the_facts_are_refused(folder, tmp_path):
    shutil.copy(min((folder / "images").iterdir()), tmp_path / "a.jpg")
    (tmp_path / "labels.csv").write_text("image,hazard\na.jpg,car\n")
    with pytest.raises(GazeFusionError, match=r"needs 4 or more groups .* and has 0"):
        read_labelled(tmp_path, Form.QUESTIONS)


def test_another_kind_of_model_is_refused(tmp_path):
    transformers.LlamaConfig().save_pretrained(tmp_path)
    with pytest.raises(GazeFusionError, match=r"is a llama model\. Give a SmolVLM"):
        SmolVlm(str(tmp_path))


def labelled(folder, *rows):
    lines = ["image,hazard,hazard_side,hazard_range_m,hazard_motion"]
    for number, row in enumerate(rows):
        (folder / f"{number}.jpg").touch()
        lines.append(f"{number}.jpg,{row}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


def test_a_range_that_is_not_known_is_not_taken_for_far(tmp_path):
    labelled(tmp_path, "car,left,NaN,standing", *["Car (parked),left,9,standing"] * 4)
    known, _ = read_labelled(tmp_path, Form.CAPTIONS)
    assert known.facts == [("car (parked)", "left", "near", "standing")] * 3


def test_labels_whose_right_caption_would_score_as_wrong_are_refused(tmp_path):
    labelled(tmp_path, *["car,left,9,right", "car,right,9,left"] * 2)
    assert len(read_labelled(tmp_path, Form.QUESTIONS)[0].facts) == 3
    with pytest.raises(GazeFusionError, match=r"on the left, right\.' has two readings"):
        read_labelled(tmp_path, Form.CAPTIONS)


def test_the_pictures_and_their_cache_are_limited(folder, model, monkeypatch):
    for module in ("training", "pictures"):
        monkeypatch.setattr(f"gaze_fusion_ros.research.language.{module}.LABELLED_PICTURES", 1)
    with pytest.raises(GazeFusionError, match="has over 1 hazards"):
        read_labelled(folder, Form.QUESTIONS)
    assert len(look_at(sorted((folder / "images").iterdir())[:2], model, "demo")) == 2
    assert len(list((cache_folder() / "pictures").iterdir())) == 1


def test_an_adapter_follows_its_model_when_it_moves_and_refuses_another(model_folder, tmp_path):
    first = shutil.copytree(model_folder, tmp_path / "first")
    adapter = Adapter(Form.QUESTIONS, 32, with_attention=True)
    AdaptedModel(SmolVlm(str(first)), adapter, "demo").write(tmp_path)
    moved = first.rename(tmp_path / "moved")
    with pytest.raises(GazeFusionError, match=r"first: no such folder"):
        AdaptedModel.read(tmp_path)
    assert AdaptedModel.read(tmp_path, str(moved)).model.source == str(moved)

    weights = moved / "model.safetensors"
    save_file({name: -value for name, value in load_file(weights).items()}, weights)
    with pytest.raises(GazeFusionError, match="trained for another model"):
        AdaptedModel.read(tmp_path, str(moved))


def test_a_model_without_its_vocabulary_is_refused(model_folder, tmp_path):
    shutil.copytree(model_folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    with pytest.raises(GazeFusionError, match="cannot load"):
        SmolVlm(str(tmp_path))
