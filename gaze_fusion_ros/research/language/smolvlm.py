"""The frozen SmolVLM: its vision tower, and its language model with any tokens for a picture."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import cv2
import torch
from torch import Tensor, nn

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.research.pretrained import from_pretrained, frozen_model
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.support.cache import digest
from gaze_fusion_ros.support.torch_precision import cpu_has_bfloat16

# The model's chat format, for a picture of one tile.
_BEFORE_PICTURE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER_PICTURE = "<fake_token_around_image>{}<end_of_utterance>\nAssistant:"
_END = "<end_of_utterance>"
_MOST_REPLY_TOKENS, _BATCH = 20, 32


class SmolVlm:
    """A model of the SmolVLM (Idefics3) family, by name or folder."""

    def __init__(self, source: str) -> None:
        self.source = source
        kind = from_pretrained("AutoConfig", source).model_type
        if kind != "idefics3":
            raise GazeFusionError(f"{source} is a {kind} model. Give a SmolVLM (idefics3).")
        self.dtype = torch.bfloat16 if cpu_has_bfloat16() else torch.float32
        self._model = frozen_model(
            "AutoModelForImageTextToText",
            source,
            dtype=self.dtype,
            # On short texts, the plain attention has the quicker backward pass.
            attn_implementation={"text_config": "eager"},
        )
        # After a broken download, AutoTokenizer would go on with no words at all.
        self._tokenizer = from_pretrained("PreTrainedTokenizerFast", source)
        self.width: int = self._model.config.text_config.hidden_size

    @cached_property
    def fingerprint(self) -> str:
        """A checksum of the weights that make a picture's tokens."""
        parts = self._model.model.vision_model, self._model.model.connector
        weights = (each.view(torch.uint8).numpy() for part in parts for each in part.parameters())
        return digest("".join(digest(each.tobytes()) for each in weights).encode())

    @property
    def words_checksum(self) -> str:
        """A checksum of the words' embeddings, which is the same in either precision."""
        embeddings = self._model.get_input_embeddings().weight.bfloat16()
        return digest(embeddings.view(torch.uint8).numpy().tobytes())

    @torch.no_grad()
    def picture_tokens(self, image: Image) -> Tensor:
        """Return the model's own tokens for a BGR picture: a square grid, row by row."""
        side = self._model.config.vision_config.image_size
        tile = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
        pixels = torch.from_numpy(tile).permute(2, 0, 1).flip(0) / 127.5 - 1
        tokens: Tensor = self._model.get_image_features(pixels[None, None]).pooler_output[0]
        return tokens

    def embed(self, text: str) -> Tensor:
        """Return a text's input embeddings."""
        embeddings: Tensor = self._model.get_input_embeddings()(self._ids(text))
        return embeddings

    def loss(self, pictures: Tensor, prompts: Sequence[str], replies: Sequence[str]) -> Tensor:
        """Return the replies' cross-entropy, with each row of `pictures` in a picture's place."""
        asked = [self._asking(*pair) for pair in zip(pictures, prompts, strict=True)]
        endings = [f" {reply}{_END}" for reply in replies]
        texts = [torch.cat([a, self.embed(e)[:-1]]) for a, e in zip(asked, endings, strict=True)]
        # No token sees the padding that follows it, so there is no mask.
        states = self._model.model.text_model(
            inputs_embeds=nn.utils.rnn.pad_sequence(texts, batch_first=True), use_cache=False
        ).last_hidden_state
        scored = [s[len(a) - 1 : len(t)] for s, a, t in zip(states, asked, texts, strict=True)]
        logits = self._model.lm_head(torch.cat(scored)).float()
        return nn.functional.cross_entropy(logits, torch.cat([self._ids(e) for e in endings]))

    @torch.no_grad()
    def reply(self, pictures: Tensor, prompt: str) -> list[str]:
        """Return the greedy reply for each row of `pictures`."""
        replies = []
        for batch in torch.split(pictures, _BATCH):
            asked = torch.stack([self._asking(tokens, prompt) for tokens in batch])
            end = int(self._ids(_END))
            ids = self._model.generate(
                inputs_embeds=asked,
                attention_mask=torch.ones(asked.shape[:2], dtype=torch.long),
                do_sample=False,
                max_new_tokens=_MOST_REPLY_TOKENS,
                eos_token_id=end,
                pad_token_id=end,
            )
            replies += self._tokenizer.batch_decode(ids, skip_special_tokens=True)
        return [reply.strip() for reply in replies]

    def _asking(self, picture: Tensor, prompt: str) -> Tensor:
        before, after = self.embed(_BEFORE_PICTURE), self.embed(_AFTER_PICTURE.format(prompt))
        return torch.cat([before, picture.to(self.dtype), after])

    def _ids(self, text: str) -> Tensor:
        return torch.tensor(self._tokenizer.encode(text, add_special_tokens=False))
