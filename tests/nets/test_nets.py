import subprocess
import sys

import numpy as np
import pytest
import torch

from phenolens.errors import InputError
from phenolens.nets import Layout, Objective, Schedule, UNet, load_unet, predict, save_unet, train
from phenolens.nets.averaging import following
from phenolens.nets.optimiser import AdamW

TINY = Layout(inputs=2, outputs=1, widths=(8, 8), fold=1)


def draw(rng):
    images = rng.standard_normal((4, 2, 8, 8), np.float32)
    return images, images[:, :1] - images[:, 1:]


def subtracting(net):
    return Objective(net, lambda images, targets: ((net(images).float() - targets) ** 2).mean())


def trained(schedule, **options):
    net = UNet(TINY)
    return net, train([subtracting(net)], draw, schedule, **options)


def test_it_learns_a_planted_function():
    net, done = trained(Schedule(steps=150, learning_rate=0.02))
    image = np.random.default_rng(9).standard_normal((2, 21, 30), np.float32)
    assert done.losses.shape == (150, 1)
    assert np.corrcoef(predict(net, image).ravel(), (image[0] - image[1]).ravel())[0, 1] > 0.97


def test_the_optimiser_steps_as_torchs_does():
    own, theirs = UNet(TINY), UNet(TINY)
    optimiser, peer = AdamW(own, 0.1), torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1, fused=True)
    for seed in range(3):
        for net in (own, theirs):
            net.zero_grad()
            net.head.bias.requires_grad_(seed > 0)
            subtracting(net).loss(*map(torch.from_numpy, draw(np.random.default_rng(seed)))).backward()
        optimiser.step(0.01)
        peer.step()
    torch.testing.assert_close(own.state_dict(), theirs.state_dict(), rtol=0, atol=0)


def test_training_imports_no_compiler():
    script = """
import sys, numpy
from phenolens.nets import *
net, batch = UNet(Layout(1, 1, (4,))), [numpy.ones((2, 1, 4, 4), "f")]
train([Objective(net, lambda images: net(images).sum())], lambda rng: batch, Schedule(steps=1))
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_seed_decides_the_result():
    first, again, other = (trained(Schedule(steps=3, seed=seed))[1].losses for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_progress_is_told_and_training_can_be_cancelled():
    told = []
    net, done = trained(Schedule(steps=10), progress=lambda *now: told.append(now), cancelled=lambda: len(told) == 2)
    assert (told, done.cancelled, net.training) == ([(1, 0.1), (2, 0.2)], True, False)


def test_minutes_end_the_training():
    _, done = trained(Schedule(minutes=1e-9))
    assert (len(done.losses), done.cancelled) == (1, False)


def test_each_objective_moves_only_its_own_network():
    leader, follower = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    objectives = [
        Objective(leader, lambda ones: ((leader(ones).float() - 2) ** 2).mean()),
        Objective(follower, lambda ones: ((follower(ones) + leader(ones)).float() ** 2).mean()),
    ]
    train(objectives, lambda _: [np.ones((1, 1), np.float32)], Schedule(steps=150, learning_rate=0.1))
    assert [net(torch.ones(1)).item() for net in (leader, follower)] == pytest.approx([2, -2], abs=0.05)


def test_a_running_mean_follows_the_weights_and_takes_no_step_of_its_own():
    net = UNet(TINY)
    (mean, averaging), expected = following(net), [net.head.bias.item()]

    def progress(steps, _):
        expected.append(expected[-1] + (net.head.bias.item() - expected[-1]) / (1 + steps / 20))

    done = train([subtracting(net), averaging], draw, Schedule(steps=20, learning_rate=0.1), progress=progress)
    assert mean.head.bias.item() == pytest.approx(expected[-1], abs=1e-6) != net.head.bias.item()
    assert np.isnan(done.losses[:, 1]).all()


def test_a_loss_that_is_not_a_number_stops_the_training():
    with pytest.raises(InputError, match="not a number"):
        train([subtracting(UNet(TINY))], lambda rng: [array * np.nan for array in draw(rng)], Schedule(steps=1))


@pytest.mark.parametrize("length", [{}, {"steps": 1, "minutes": 1}, {"steps": 0}, {"minutes": float("nan")}])
def test_a_schedule_needs_one_length(length):
    with pytest.raises(InputError, match="length of training"):
        Schedule(**length)


@pytest.mark.parametrize("layout", [TINY, Layout(1, 1, (4, 4, 4, 4), fold=2), Layout(1, 1, (4,) * 6, fold=1)])
def test_nothing_acts_beyond_the_reach(layout):
    net, side = UNet(layout).eval(), 2 * layout.reach + 3 * layout.step
    images = torch.randn(1, layout.inputs, 4 * layout.step, side, requires_grad=True)
    first = layout.reach + layout.step
    for x in range(first, first + layout.step, max(1, layout.step // 8 - 1)):
        (gradient,) = torch.autograd.grad(net(images)[..., x].sum(), images)
        assert (gradient.nonzero()[:, 3] - x).abs().max() <= layout.reach


def test_blocks_give_the_whole():
    net, image = UNet(TINY), np.random.default_rng(0).standard_normal((2, 75, 61), np.float32)
    np.testing.assert_allclose(predict(net, image, block=15), predict(net, image), atol=1e-6)


def test_weights_survive_a_file(tmp_path):
    net, _ = trained(Schedule(steps=2))
    save_unet(net, tmp_path / "net.safetensors")
    loaded, image = load_unet(tmp_path / "net.safetensors"), draw(np.random.default_rng(0))[0][0]
    assert loaded.layout == TINY
    np.testing.assert_array_equal(predict(loaded, image), predict(net, image))


def test_a_frozen_copy_predicts_the_same():
    net, image = trained(Schedule(steps=5))[0], draw(np.random.default_rng(0))[0][0]
    np.testing.assert_allclose(predict(net.frozen(), image), predict(net, image), atol=1e-5)


def test_a_pickle_is_not_loaded(tmp_path):
    torch.save(UNet(TINY).state_dict(), tmp_path / "net.safetensors")
    with pytest.raises(InputError, match="not the weights"):
        load_unet(tmp_path / "net.safetensors")
