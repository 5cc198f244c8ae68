"""The questions and captions about a hazard, and their score."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum
from statistics import fmean
from typing import NamedTuple

from gaze_fusion_ros.formats.tables.picture_labels import PictureLabels

_NEAR_M = 15.0


class Facts(NamedTuple):
    """A few words for each thing that is said of a hazard."""

    kind: str
    side: str
    range: str
    motion: str

    @staticmethod
    def of(labels: PictureLabels) -> Facts | None:
        """Return None unless all four are labelled."""
        kind, side, motion = labels.hazard, labels.hazard_side, labels.hazard_motion
        if not (kind and side and motion) or labels.hazard_range_m is None:
            return None
        return Facts(kind, side, "near" if labels.hazard_range_m < _NEAR_M else "far", motion)


QUESTIONS = Facts(
    "What is the hazard?",
    "Where is the hazard?",
    "How far is the hazard?",
    "How does the hazard move?",
)
_ASKING_FOR_CAPTION = "Describe the hazard."


class Form(str, Enum):
    """One of the paper's two ways to add attention, with the task that it had there."""

    QUESTIONS = "questions"
    """Attention tokens join the queries, as for DriveLM."""
    CAPTIONS = "captions"
    """Object queries attend to the attention tokens, as for TOD³Cap."""

    @property
    def prompts(self) -> Sequence[str]:
        """What the model is asked of each picture."""
        return QUESTIONS if self is Form.QUESTIONS else [_ASKING_FOR_CAPTION]

    def replies(self, facts: Facts) -> list[str]:
        """Return the right reply to each prompt."""
        if self is Form.QUESTIONS:
            return [f"{fact}." for fact in facts]
        place = f"on the {facts.side}" if facts.side in ("left", "right") else facts.side
        return [f"A {facts.range} {facts.kind} {place}, {facts.motion}."]


def choices(known: Sequence[Facts]) -> list[list[str]]:
    """Return for each fact the answers that occur."""
    return [sorted(set(answers)) for answers in zip(*known, strict=True)]


def commonest(known: Sequence[Facts]) -> Facts:
    """Return each fact's commonest answer."""
    return Facts(*(Counter(answers).most_common(1)[0][0] for answers in zip(*known, strict=True)))


def understood(replies: Sequence[str], offered: Sequence[Sequence[str]]) -> Facts:
    """Return what a caption says, or a reply to each question. Naming two answers is none."""
    # The longest first, so that "crossing to the left" does not also name a side.
    phrases = sorted({each for answers in offered for each in answers}, key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, phrases))})(?!\w)")
    texts = list(replies) * (len(offered) // len(replies))
    named = [
        set(pattern.findall(text.casefold())) & set(answers)
        for text, answers in zip(texts, offered, strict=True)
    ]
    return Facts(*(each.pop() if len(each) == 1 else "" for each in named))


def accuracy(said: Sequence[Facts], true: Sequence[Facts]) -> dict[str, float]:
    """Return the share of pictures for which each fact is right, and the mean of those."""
    shares = {
        name: fmean(ours[fact] == theirs[fact] for ours, theirs in zip(said, true, strict=True))
        for fact, name in enumerate(("Class", "Side", "Range", "Motion"))
    }
    return shares | {"Mean": fmean(shares.values())}
