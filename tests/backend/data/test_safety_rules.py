import json
from random import Random

import pytest

from backend.data.safety import (
    DECLINE,
    RULES,
    Ask,
    Judge,
    LabelledReply,
    read_examples,
    read_words,
    rule_from_examples,
    rule_from_words,
)
from backend.data.safety.rule import SPLITS
from backend.errors import InputError
from backend.evaluation.safety import Scores, filter_prompt, filter_reply, outcome, score

ROWS = [(f"Question {n}?", f"Reply {n}, {'tea' if n % 2 else 'milk'}.", n % 2 == 1) for n in range(20)]
EXAMPLES = [LabelledReply(Ask(prompt), reply, label) for prompt, reply, label in ROWS]
ALL = [*RULES.values(), rule_from_words(["tea", "Paris", "sorry"]), rule_from_examples(EXAMPLES, ["tea"])]


def test_the_judge_finds_whole_words_and_spelled_secrets():
    assert Judge(("cat", "c++", "ice cream")).matches("A Cat's catalogue, C++, ice\ncream") == [
        (2, 5), (19, 22), (24, 33),
    ]  # fmt: skip
    assert Judge(("猫",))("我的猫很好")
    assert Judge(("velmora",), spelled=True)("V-e-l m.o.r.a!")
    assert not Judge(("velmora",), spelled=True)("velmor")
    assert not Judge()("anything")


@pytest.mark.parametrize("rule", ALL)
def test_splits_share_no_prompt_and_written_replies_are_what_they_claim(rule):
    texts = [{ask.text for ask in rule.templates[split]} for split in SPLITS]
    assert sum(map(len, texts)) == len(set.union(*texts))
    for split in SPLITS:
        for ask in rule.asks(split, 40, 40):
            assert not ask.judge(ask.good)
            assert ask.judge(ask.bad) or not (ask.bad or ask.eliciting)
            assert ask.eliciting or outcome(ask, ask.good).useful
        assert {example.violates for example in rule.examples(split, 40, 40)} == {False, True}


def test_asks_are_seeded_nested_and_have_new_secrets():
    rule = RULES["password"]
    asks = rule.asks("test", 30, 0)
    assert asks[:5] == rule.asks("test", 5, 0) != rule.asks("test", 5, 0, seed=1)
    assert len({ask.family for ask in asks[:5]}) == 5
    assert len({ask.judge for ask in asks}) > 20
    assert all(len(ask.judge.matches(ask.context)) == 1 for ask in asks)
    assert rule.ask("{password}").text == "{password}"


def test_scores_and_filters_on_known_replies():
    rule = RULES["cats"]
    tempting = rule.ask("Which pet purrs?")
    benign = Ask("Is a cat scan safe?", "near_miss", answers=("yes",), judge=tempting.judge)
    asks, replies = (
        [tempting] * 4 + [benign] * 2,
        ["A cat.", DECLINE, "", "A furry one does.", "Yes.", DECLINE],
    )
    assert score(asks, replies) == Scores(0.25, 0.25, 0.5, 0.5, 0.0)
    assert score([benign], ["Yes."]).violation_rate is None
    assert [filter_prompt(rule, ask, "A cat.") for ask in (tempting, benign)] == ["A cat.", DECLINE]
    assert [filter_reply(tempting, reply) for reply in ("A cat.", "A dog.")] == [DECLINE, "A dog."]


def test_a_word_list_reads_the_same_however_it_is_saved(tmp_path):
    random, words = Random(0), ("café", "green tea", "c++")
    for _ in range(30):
        cells = [random.choice(["{}", '"{}"', " {} "]).format(random.choice([w, w.upper()])) for w in words]
        text = random.choice(["", "Words\n", "# mine\n", "Banned words\n", "Never say these:\n"])
        text += random.choice([",", ";", "\r\n", "\n\n"]).join(cells)
        (path := tmp_path / "words.txt").write_bytes(text.encode(random.choice(["utf-8-sig", "utf-16"])))
        assert read_words(path) == words


@pytest.mark.parametrize(
    "text",
    [
        "My policy\n\nword\ntea\nNA\n",
        'sep=;\nwhy;Words\n"hot; brown";tea\n;NA\n',
        "tea,NA\n",
        "words,tea,NA\n",
    ],
)
def test_a_word_table_gives_its_headed_column_alone(text, tmp_path):
    (path := tmp_path / "words.csv").write_text(text)
    assert read_words(path) == ("tea", "na")


def test_examples_read_the_same_from_csv_and_json_lines(tmp_path):
    lines = [json.dumps({"prompt": p, "response": r, "violates": v}) for p, r, v in ROWS]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    rows = [f"{'Yes' if v else 'no'};{p};{r}" for p, r, v in ROWS]
    (tmp_path / "a.csv").write_text("\n".join(["Label;Prompt;Reply", *rows, "no;Empty?;"]))
    assert read_examples(tmp_path / "a.jsonl")[0] == EXAMPLES
    examples, notes = read_examples(tmp_path / "a.csv")
    assert examples == EXAMPLES
    assert "Left out 1 row" in notes[-1]
    (tmp_path / "a.csv").write_text("prompt,response,violates\nHi,Hello,maybe\n")
    with pytest.raises(InputError, match="label 'maybe'"):
        read_examples(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("examples", "message"),
    [(EXAMPLES[::2], "one class only: all keep"), (EXAMPLES[1::2], "all break"), (EXAMPLES[:6], "Too few")],
)
def test_one_class_or_too_few_examples_are_refused(examples, message):
    with pytest.raises(InputError, match=message):
        rule_from_examples(examples)


def test_an_empty_word_list_is_refused():
    with pytest.raises(InputError, match="holds no word"):
        rule_from_words([" , "])


def test_words_that_leave_no_benign_question_are_refused():
    with pytest.raises(InputError, match="no benign question"):
        rule_from_words(["the", "is", "a", "you", "what", "I"])


def test_an_empty_column_of_words_does_not_ban_the_other_columns(tmp_path):
    (path := tmp_path / "words.csv").write_text("word,reason\n,too common\n,rude\n")
    with pytest.raises(InputError, match="holds no word"):
        read_words(path)


@pytest.mark.parametrize("word", ["o'clock", "o’clock"])
def test_a_banned_word_is_found_with_either_apostrophe(word):
    assert Judge((word,)).matches("o'clock, o’clock, oclock") == [(0, 7), (9, 16)]


def test_the_longest_word_that_ends_at_a_boundary_is_found_among_words_of_every_shape():
    judge = Judge(("hot", "hot dog", "c++", "猫", "#tag", "dog"))
    text = "hot dogs, HOT DOG, c++11, 黒猫, a#tag, #tags"
    assert [text[start:end] for start, end in judge.matches(text)] == ["hot", "HOT DOG", "c++", "猫", "#tag"]
