import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from gaze_fusion_ros.research.language.smolvlm import SmolVlm
from gaze_fusion_ros.support.torch_threads import one_thread

WORDS = """<unk> . , A car person cyclist near far left right ahead standing oncoming on the
What Where How far move Describe"""
MARKS = ["<|im_start|>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]


@pytest.fixture(scope="package", autouse=True)
def _one_thread():
    with one_thread():
        yield


@pytest.fixture(scope="package")
def model_folder(tmp_path_factory):
    """A SmolVLM with one random layer in each half, and a token a word."""
    folder = tmp_path_factory.mktemp("smolvlm")
    vocabulary = {word: number for number, word in enumerate(dict.fromkeys(WORDS.split()))}
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.add_special_tokens(MARKS)
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    size = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    size |= {"num_attention_heads": 2, "initializer_range": 0.2}
    config = transformers.Idefics3Config(
        vision_config=size | {"image_size": 32, "patch_size": 8},
        text_config=size | {"model_type": "llama", "vocab_size": words.get_vocab_size()},
        scale_factor=2,
        pad_token_id=0,
    )
    torch.manual_seed(0)
    transformers.Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="package")
def model(model_folder):
    return SmolVlm(str(model_folder))
