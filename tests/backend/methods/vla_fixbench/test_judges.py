import json
from dataclasses import fields

import numpy as np
import pytest
import torch

from backend.errors import InputError
from backend.methods.vla_fixbench import (
    AlwaysIntervene,
    Diagnosis,
    EndpointJudge,
    Fault,
    Invalid,
    LocalVlmJudge,
    NeverIntervene,
    Oracle,
    Repair,
    Scenario,
    TrainedJudge,
    collaborate,
    draw_scenarios,
    evaluate,
    faulteval,
    recipe,
    supervise,
)
from backend.methods.vla_fixbench.loop import MOST_REPAIRS, Check
from backend.methods.vla_fixbench.served import parse_reply
from backend.models.language import EndpointModel
from backend.work import finish
from tests.fake_language import completion, endpoint, pictures_in, text_in

REPLY = {"fault": "SOE", "severity": 2, "subtasks": [True, False, False], "repair": None}


class Says:
    def __init__(self, answer):
        self.answer, self.clips = answer, []

    def diagnose(self, clip):
        self.clips.append(clip)
        return self.answer


@pytest.fixture(scope="module")
def clean(simulator):
    return simulator.run(Scenario(seed=2))


def test_a_silent_judge_changes_nothing_and_a_live_one_sees_no_future(simulator, clean):
    judge = Says(Diagnosis())
    assert collaborate(simulator, clean, NeverIntervene()).take is clean
    assert supervise(simulator, clean, judge).take is clean
    assert [len(clip) for clip in judge.clips] == [*range(5, len(clean), 4), len(clean)]
    assert [field.name for field in fields(judge.clips[0])] == ["instruction", "pictures", "readings", "live"]


def test_a_live_judge_gets_two_repairs_and_the_oracle_rescues_at_its_pause(simulator, clean):
    assert len(supervise(simulator, clean, AlwaysIntervene()).repairs) == MOST_REPAIRS
    take = simulator.run(Scenario(seed=1, fault=Fault(name="wrong_block", onset=0, duration=5)))
    attempt = supervise(simulator, take, Oracle())
    assert attempt.success
    assert [repair.stop % 4 for repair in attempt.repairs] == [0]


@pytest.mark.parametrize("loop", [collaborate, supervise])
@pytest.mark.parametrize(
    "answer",
    [
        *(Diagnosis(repair=Repair(*times)) for times in ((3, 3), (3, 4), (3, -1), (99, 1), (2.5, 1))),
        *(Diagnosis(repair=Repair(3, 1, v)) for v in ((3, 0, 0), (0, 0), (0.5, 0, 0), (True, 0, 0))),
        Diagnosis(severity=4),
        Invalid("no reply"),
        "fine",
    ],
)
def test_an_invalid_answer_is_never_a_pass(simulator, clean, loop, answer):
    attempt = loop(simulator, clean, Says(answer))
    assert (clean.success, attempt.invalid, attempt.success, attempt.repairs) == (True, True, False, ())


def test_timing_windows_include_their_edges_and_geometry_is_nested():
    truth = [Diagnosis(repair=Repair(10, 5, (2, -1, 0)))] * 6
    given = [(9, 3, (2, 0, 0)), (13, 6, (1, 1, 0)), (8, 2, (-1, -1, 1)), (14, 7, (0, -2, 0))]
    answers = [*(Diagnosis(repair=Repair(*one)) for one in given), Diagnosis(), Invalid("")]
    scores = faulteval.dynamic_scores(truth, answers)
    assert (scores["stop"], scores["rollback"], scores["false_corrections"]) == (2 / 6, 2 / 6, 1 / 6)
    for axis in "xy":
        assert [scores[name][axis] for name in ("aa", "dc", "ma")] == [3 / 6, 2 / 6, 1 / 6]
    assert scores["aa"]["z"] is None


def test_static_and_real_time_scores_have_known_values():
    truth = [Diagnosis("SOE", 2, (True, False, False))] * 2 + [Diagnosis()]
    scores = faulteval.static_scores(truth, [Diagnosis("SOE", 2), Diagnosis("LMA", 3), Invalid("")])
    assert scores["severity"] == {"0": 0, "1": None, "2": 0.5, "3": None}
    assert (scores["fault_type"], scores["subtasks"], scores["invalid"]) == pytest.approx((1 / 3, 2 / 9, 1))
    pauses = [(True, True), (True, False), (False, True), (False, True), (False, False)]
    live = faulteval.realtime_scores([Check(*pause, 1.0) for pause in pauses])
    assert list(live.values()) == pytest.approx([1 / 2, 1 / 3, 5 / 11, 2 / 3, 1])


def test_the_shipped_judge_rescues_more_than_it_spoils_in_drawn_views(simulator):
    judges = {"trained": TrainedJudge.load(), "never": NeverIntervene()}
    result = finish(evaluate(simulator, draw_scenarios(30, split="validation"), judges, realtime=False))
    trained, never = (result.scores(name) for name in judges)
    assert trained["dynamic"]["rescued"] >= 3 + trained["dynamic"]["spoiled"]
    assert trained["static"]["fault_type"] > 0.7 > never["static"]["fault_type"]


def test_the_trained_judge_is_valid_at_both_ends_of_its_threshold(clean):
    assert TrainedJudge.load(threshold=0).diagnose(clean.clip()).repair.stop == 1
    assert TrainedJudge.load(threshold=0).diagnose(clean.until(0).clip()).repair is None
    assert TrainedJudge.load(threshold=1).diagnose(clean.clip()).repair is None


def test_the_recipe_writes_a_judge_and_other_files_are_refused(tmp_path, clean):
    list(recipe.run(out := tmp_path / "judge.safetensors", tmp_path / "work", 4, 0))
    assert TrainedJudge.load(out).diagnose(clean.clip()).flaw(len(clean)) is None
    out.write_bytes(out.read_bytes()[:500])
    with pytest.raises(InputError, match=r"judge\.safetensors is not a judge's weights"):
        TrainedJudge.load(out)


def test_an_endpoint_gets_one_sheet_and_its_reply_is_read(clean):
    reply = REPLY | {"fault": "soe", "repair": {"Stop": 6, "rollback": 3, "offset": [1, 0, -2]}}
    with endpoint(completion(f"I think so.\n```json\n{json.dumps(reply)}\n```")) as server:
        answer = EndpointJudge(EndpointModel(server.url, "judge")).diagnose(clean.clip())
    assert answer == Diagnosis("SOE", 2, (True, False, False), Repair(6, 3, (1, 0, -2)))
    assert [picture.size for picture in pictures_in(server.requests[0].body)] == [(512, 512)]
    assert clean.scenario.instruction in text_in(server.requests[0].body)


def test_no_odd_value_in_a_reply_passes_or_raises():
    assert isinstance(parse_reply(json.dumps(REPLY), 9), Diagnosis)
    replies = ["", "Looks fine.", json.dumps(REPLY)[:-9], "{}"]
    for odd in (-1, 99, 1.5, "2", [], [1], {}, {"stop": 3}, [[1], 0, 0], float("nan")):
        replies += [json.dumps(REPLY | {key: odd}) for key in REPLY]
        repair = {"stop": 3, "rollback": 1, "offset": [0, 0, 0]}
        replies += [json.dumps(REPLY | {"repair": repair | {key: odd}}) for key in repair]
    assert all(isinstance(parse_reply(reply, 9), Invalid) for reply in replies)


@pytest.fixture(scope="module")
def tiny_vlm():
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import (
        Idefics3Config,
        Idefics3ForConditionalGeneration,
        Idefics3ImageProcessorPil,
        Idefics3Processor,
        PreTrainedTokenizerFast,
    )

    words = ["?", *"ABCDEFGHIJKLMNOP", "robot", "frame", "cm"]
    core = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "?"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    processor = Idefics3Processor(
        Idefics3ImageProcessorPil(size={"longest_edge": 32}, max_image_size={"longest_edge": 32}),
        PreTrainedTokenizerFast(tokenizer_object=core, pad_token="?"),
        image_seq_len=4,
        chat_template="User:<image>{{ messages[0].content[1].text }} Assistant:",
    )
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = Idefics3Config(
        text_config=sizes | {"model_type": "llama", "vocab_size": len(processor.tokenizer)},
        vision_config=sizes | {"image_size": 32, "patch_size": 8},
        image_token_id=processor.image_token_id,
        pad_token_id=0,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return LocalVlmJudge(Idefics3ForConditionalGeneration(config), processor)


def test_a_local_vlm_gives_valid_answers_and_its_cache_equals_one_pass(tiny_vlm, clean):
    for clip in (clean.clip(), clean.until(1).clip(live=True), clean.until(0).clip()):
        assert tiny_vlm.diagnose(clip).flaw(len(clip)) is None
    calls, hook = [], tiny_vlm.module.register_forward_hook
    with torch.no_grad(), hook(lambda *call: calls.append(call[2:]), with_kwargs=True):
        ask = tiny_vlm.looking_at(clean.clip())
        ask("Which frame?", ("one", "two"))
        ask("Which robot?", ("this", "that"))
    (sheet, _), _, (question, answer) = calls
    ids = torch.cat([sheet["input_ids"], question["input_ids"]], 1)
    whole = tiny_vlm.module(input_ids=ids, pixel_values=sheet["pixel_values"]).logits[0, -1]
    assert np.allclose(answer.logits[0, -1], whole.detach(), atol=1e-5)
