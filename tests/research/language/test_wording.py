import itertools

import pytest

from gaze_fusion_ros.research.language.wording import (
    Facts,
    Form,
    accuracy,
    choices,
    commonest,
    understood,
)

OFFERED = [
    ["car", "person"],
    ["ahead", "left", "right"],
    ["far", "near"],
    ["crossing to the left", "crossing to the right", "standing"],
]
ALL = [Facts(*each) for each in itertools.product(*OFFERED)]


@pytest.mark.parametrize("form", Form)
def test_the_right_replies_are_understood_as_their_facts(form):
    assert choices(ALL) == OFFERED
    assert [understood(form.replies(facts), OFFERED) for facts in ALL] == ALL


def test_naming_every_answer_or_part_of_a_word_is_no_answer():
    replies = ["A Car.", "Left or right.", "It is nearly there.", "Standing, standing"]
    assert understood(replies, OFFERED) == ("car", "", "", "standing")


def test_the_commonest_answer_scores_its_share():
    known = [ALL[0], ALL[0], ALL[0], ALL[-1]._replace(kind="car")]
    scores = accuracy([commonest(known)] * 4, known)
    assert scores == {"Class": 1, "Side": 0.75, "Range": 0.75, "Motion": 0.75, "Mean": 0.8125}
