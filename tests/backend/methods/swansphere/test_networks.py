"""Invariants of the planner, the flow, SVAC and DPO, on random weights."""

import copy
import math

import pytest
import torch
from torch.nn import functional

from backend.methods.swansphere import dpo, flow, svac
from backend.methods.swansphere.codec import LATENT
from backend.methods.swansphere.conditions import Conditions
from backend.methods.swansphere.generator import Size, StreamingGenerator
from backend.methods.swansphere.layers import HEADS, Cache, attend
from backend.methods.swansphere.text import TEXT_WIDTH
from backend.methods.swansphere.whole_clip import WholeClipGenerator

FEW = flow.Sampling(steps=2, plan=1.4, history=3)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def random_network(build=StreamingGenerator, **size):
    network, rng = build(Size(width=16, planner_blocks=2, local_blocks=1, reach=2, **size)), seeded()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.copy_(0.2 * torch.randn(parameter.shape, generator=rng))
    return network


def random_conditions(clips=2, patches=9):
    rng = seeded(1)
    return Conditions(
        functional.normalize(torch.randn(clips, patches, svac.VIDEO_WIDTH, generator=rng), dim=-1),
        torch.randn(clips, 5, TEXT_WIDTH, generator=rng),
        torch.tensor([True, True, True, False, False]).expand(clips, -1),
        torch.arange(patches).expand(clips, -1),
    )


@pytest.mark.parametrize("keys", [4, 7])
def test_attention_agrees_with_torch(keys):
    rng = seeded()
    queries, memory = torch.randn(2, 3, 16, generator=rng), torch.randn(2, keys, 32, generator=rng)
    bias = torch.randn(HEADS, 3, keys, generator=rng)
    heads = [part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in (queries, *memory.chunk(2, -1))]
    expected = functional.scaled_dot_product_attention(*heads, bias).transpose(1, 2).flatten(2)
    torch.testing.assert_close(attend(queries, memory, bias), expected)


def test_the_cached_planner_agrees_with_the_uncached_one_and_its_cache_is_bounded():
    planner, whole = random_network().planner, random_conditions()
    previous, known = torch.randn(2, 9, 4, LATENT, generator=seeded()), whole.patch > 0
    prompt, caches = planner.conditioner.prompt(whole.text, whole.words), [Cache(), Cache()]
    steps = []
    for now in (slice(index, index + 1) for index in range(9)):
        conditions = Conditions(whole.video[:, now], whole.text, whole.words, whole.patch[:, now])
        steps.append(planner(previous[:, now], known[:, now], conditions, prompt, caches))
    torch.testing.assert_close(torch.cat(steps, 1), planner(previous, known, whole, prompt))
    assert caches[0].own.shape[1] == 2


@pytest.mark.parametrize(
    ("network", "is_causal"),
    [
        (random_network(), True),
        (random_network(context="patches"), True),
        (random_network(WholeClipGenerator), False),
    ],
)
def test_later_frames_reach_earlier_audio_only_in_the_whole_clip_model(network, is_causal):
    first, second = random_conditions(), random_conditions()
    second.video[:, 6:] *= -1
    before, after = (network.sample(item, FEW, seeded()) for item in (first, second))
    assert torch.equal(before[:, :24], after[:, :24]) == is_causal
    assert not torch.allclose(before[:, 24:28], after[:, 24:28])


@pytest.mark.parametrize("context", ["summary", "patches"])
def test_every_weight_is_trained_and_padding_is_ignored(context):
    network, conditions = random_network(context=context), random_conditions(clips=4)
    conditions.video[0] = 0
    latents, draws = torch.randn(4, 36, LATENT, generator=seeded()), network.draw(4, 9, seeded())
    error = network.error(latents, conditions, draws)
    error.sum().backward()
    assert all(parameter.grad.any() for parameter in network.parameters())
    conditions.text[:, 3:] = 9
    torch.testing.assert_close(network.error(latents, conditions, draws), error)


def test_the_flow_error_is_the_velocitys():
    guess, clean, noise = torch.randn(3, 50, generator=seeded())
    time = torch.linspace(0, 0.7, 50)
    velocity = (guess - (time * clean + (1 - time) * noise)) / (1 - time)
    torch.testing.assert_close(flow.flow_error(guess, clean, time), (velocity - (clean - noise)) ** 2)


def test_the_sampler_carries_noise_to_a_known_gaussian():
    def posterior_mean(noisy, time):  # of z ~ N(3, 0.5²)
        return 3 + time * 0.25 / (time**2 * 0.25 + (1 - time) ** 2) * (noisy - 3 * time)

    noise = torch.linspace(-2, 2, 9)
    torch.testing.assert_close(flow.integrate(posterior_mean, noise, 400), 3 + 0.5 * noise, atol=0.02, rtol=0)


def test_svac_with_equal_logits():
    same = functional.normalize(torch.ones(5, 3, svac.VIDEO_WIDTH), dim=-1)
    assert svac.contrastive_loss(same, same, [same, same], [same]).item() == pytest.approx(
        (math.log(6) + math.log(7)) / 2
    )
    assert svac.contrastive_loss(same, same, [], []).item() == pytest.approx(math.log(5))


def test_the_video_encoder_is_causal_and_its_maps_wrap_around():
    encoder = svac.VideoEncoder()
    pictures = torch.randint(256, (1, 4, 32, 64, 3), generator=seeded(), dtype=torch.uint8)
    torch.testing.assert_close(encoder(pictures)[:, :2], encoder(pictures[:, :2]))
    torch.testing.assert_close(encoder.maps(pictures.roll(12, 3)), encoder.maps(pictures).roll(3, 3))


def test_dpo_starts_at_ln_2_and_rewards_a_wider_gap():
    winner, loser = torch.tensor([0.3]), torch.tensor([0.5])
    assert dpo.preference_loss(winner, loser, winner, loser).item() == pytest.approx(math.log(2) + 0.3)
    assert dpo.preference_loss(winner, loser + 0.01, winner, loser).item() == pytest.approx(
        math.log1p(math.exp(-1)) + 0.3, abs=1e-4
    )


def test_online_dpo_climbs_a_reward_and_skips_ties():
    policy, conditions, rng = random_network(), random_conditions(clips=4, patches=2), seeded()
    frozen = copy.deepcopy(policy)
    assert dpo.online_loss(policy, frozen, conditions, lambda _, items: torch.ones(len(items)), rng) == 0

    def reward(_, candidates):
        return candidates[..., 0].mean(-1)

    optimizer = torch.optim.Adam(policy.parameters(), 3e-3)
    for _ in range(40):
        optimizer.zero_grad()
        dpo.online_loss(policy, frozen, conditions, reward, rng).backward()
        optimizer.step()
    many = conditions.rows(torch.arange(64) % 4)
    before, after = (reward(0, item.sample(many, flow.Sampling(5), seeded())) for item in (frozen, policy))
    assert (after > before).float().mean() > 0.9
