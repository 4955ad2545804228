import pytest

from apps.tabs.shared.quiz import Question, Quiz, Solution
from backend.errors import InputError

QUIZ = Quiz([Question("One?", [("Goal", "a")]), Question("Two?"), Question("Three?")], ("Yes", "No"), seed=0)
SOLUTIONS = [Solution(right, "Because.", {"Model": other}) for right, other in [(0, 0), (1, None), (1, 0)]]


def test_the_questions_carry_no_solution():
    assert set(QUIZ.ask("Quiz").data) == {"deal", "seed", "choices", "questions"}


@pytest.mark.parametrize("answers", ["ABB", " a, b; b ", f"{QUIZ.deal}:ABB"])
def test_answers_are_letters(answers):
    assert QUIZ.chosen(answers) == [0, 1, 1]


def test_answers_to_other_questions_reveal_nothing():
    other = Quiz([*QUIZ.questions[:2], Question("Four?")], QUIZ.choices, seed=1)
    assert QUIZ.chosen("") is None
    assert other.chosen(f"{QUIZ.deal}:ABB") is None


@pytest.mark.parametrize("answers", ["AB", "ABC", "011"])
def test_unfinished_answers_are_refused_with_the_key(answers):
    with pytest.raises(InputError, match="3 questions: A for “Yes”, B for “No”"):
        QUIZ.chosen(answers)


def test_everyone_is_counted_and_no_valid_answer_is_wrong():
    assert QUIZ.reveal("Quiz", [0, 1, 0], SOLUTIONS).data["counts"] == [["You", 2], ["Model", 1]]
