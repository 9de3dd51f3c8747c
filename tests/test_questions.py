import json

import cv2
import numpy as np
import pytest
from drawn import ball, cross, ground, places
from hypothesis import given
from hypothesis import strategies as st

import pcsdk
from pcsdk.abacus import ask
from pcsdk.abacus.phrases import clean_description, needs_whole_picture, split_place
from pcsdk.abacus.questions import read_question

COUNTS = {"bolts": 6, "washers": 3, "nuts": 6, "cats": 0, "red bolts": 2, "blue bolts": 4, "black and white cows": 5}
COUNTS |= {"bolts on the left": 1, "bolts on the right": 5}


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("more bolts than washers?", True),
        ("Are there more bolts than nuts in the picture?", False),
        ("are there less washers than bolts", True),
        ("How many bolts are there?", 6),
        ("how many bolts, nuts and washers in total?", 15),
        ("How many black and white cows do you see?", 5),
        ("How many more bolts are there than washers?", 3),
        ("how many fewer bolts than washers", -3),
        ("as many bolts as nuts?", True),
        ("as many bolts as washers?", False),
        ("at least as many bolts as washers?", True),
        ("twice as many bolts as washers?", True),
        ("three times as many bolts as red bolts?", True),
        ("half as many bolts as washers?", False),
        ("Is there the same number of bolts and nuts?", True),
        ("Which are there more of, washers or bolts?", "bolts"),
        ("fewer washers or bolts?", "washers"),
        ("more bolts or more nuts?", "neither"),
        ("more than six bolts?", False),
        ("no more than 6 bolts?", True),
        ("at least a dozen bolts?", False),
        ("fewer than 1,000 bolts?", True),
        ("Are there 3 washers?", True),
        ("Are there any cats?", False),
        ("are there no cats?", True),
        ("more red than blue bolts?", False),
        ("fewer red bolts than blue ones?", True),
        ("more bolts on the right than on the left?", True),
    ],
)
def test_questions_are_answered_from_the_counts(question, answer):
    descriptions, rule = read_question(question)
    given = rule(*(COUNTS[one] for one in descriptions))
    assert given == answer and type(given) is type(answer)


@pytest.mark.parametrize(
    "question",
    ["what colour are the bolts?", "5 bolts and nuts?", "how many?", "more bolts than nuts or washers?", "bolts"],
)
def test_other_questions_are_refused_and_not_guessed_at(question):
    with pytest.raises(pcsdk.InputError, match="not a count question"):
        read_question(question)


@given(st.lists(st.sampled_from("how many more than or and as the 3 red bolts ones on left , ? any".split())))  # noqa: SIM905
def test_any_words_are_read_or_refused(words):
    try:
        descriptions, rule = read_question(" ".join(words))
    except pcsdk.InputError:
        return
    assert all(descriptions) and rule(*range(len(descriptions))) is not None


def test_descriptions_give_up_their_places():
    assert split_place(clean_description("Count all the red ones on the left.")) == ("red ones", "left")
    assert split_place("cars in the lower half of the image") == ("cars", "bottom")
    assert split_place("cars driving to the left") == ("cars driving to the left", None)
    assert needs_whole_picture("pens in the top row") and not needs_whole_picture("people in top hats")


@pytest.fixture
def parts(tmp_path):
    frame, spots = ground(), places(14)
    for number, spot in enumerate(spots):
        (ball if number < 9 else cross)(frame, spot)
    cv2.imwrite(str(tmp_path / "parts.png"), frame)
    return frame, int(np.sum(spots[:9, 0] < 240))


def test_the_core_answers_too_and_sorts_its_points_into_halves(cli, parts):
    pytest.importorskip("tokenizers")
    questions = "more red balls than blue crosses?", "how many red balls on the left?"
    status, output, _ = cli("ask", "parts.png", *questions, "--json")
    more, left = map(json.loads, output.splitlines())
    assert status == 0 and (more["answer"], more["counts"]) == (True, {"red balls": 9, "blue crosses": 5})
    assert left["answer"] == parts[1] and 0 < parts[1] < 9


def test_the_core_refuses_what_only_abacus_can_read(nano, parts):
    with pytest.raises(pcsdk.InputError, match="Use the model abacus"):
        ask(nano, parts[0], "how many red ones on the left?")
