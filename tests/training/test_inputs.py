"""What the head is given: crops, cached evidence and synthetic pairs."""

import shutil

import pytest
import torch
from support import save
from torch.testing import assert_close

from iqagl_plugin.data.images import read_image
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.data.tables import read_pairs
from iqagl_plugin.toolbox.peers import Peer
from iqagl_plugin.training import cache, synthetic
from iqagl_plugin.training.draws import Draws
from iqagl_plugin.training.learner import predict
from iqagl_plugin.training.plan import make_plan
from iqagl_plugin.training.settings import DataSettings


def test_both_images_get_the_same_crop_and_flip(tmp_path, photo):
    pair = Pair(save(tmp_path / "a.png", photo), save(tmp_path / "b.png", photo))
    draws = Draws([pair], 48, batch=8)
    items = [draws[position] for position in range(len(draws))]
    assert all(torch.equal(item["distorted"], item["reference"]) for item in items)
    assert len({item["reference"].sum().item() for item in items}) == 8


def test_the_order_follows_the_seed_and_the_epoch(small_set):
    draws, orders = Draws(read_pairs(small_set), None, batch=7), set()
    for seed, epoch in ((0, 0), (0, 1), (1, 0), (0, 0)):
        draws.begin(seed, epoch)
        orders.add(order := tuple(draws[position]["index"] for position in range(len(draws))))
        assert len(order) == 126 and set(order) == set(range(120))
    assert len(orders) == 3


def test_cached_evidence_gives_the_real_scores_at_mixed_sizes(metric, small_set, photo, tmp_path):
    odd = Pair(save(tmp_path / "r.png", photo[:75]), save(tmp_path / "d.png", photo[1:76]))
    pairs = read_pairs(small_set)[:6]
    pairs.insert(2, odd)
    store, samples = cache.EvidenceCache(metric.network, tmp_path), cache.samples(pairs, flip=True)
    store.fill(samples)
    expected = [
        metric(*(read_image(path).flip(s.flips) for path in (s.pair.distorted, s.pair.reference)))
        for s in samples
    ]
    found = predict(metric.network.head, [store.read(sample) for sample in samples])
    assert_close(found, torch.cat(expected)[:, 0], atol=1e-3, rtol=0)
    shutil.copy(odd.reference, odd.distorted)
    assert cache.samples([odd], flip=True)[0].key != samples[2].key


def test_cached_corners_give_the_scores_of_the_four_corners(metric, small_set, tmp_path):
    pairs, store = read_pairs(small_set)[:24], cache.EvidenceCache(metric.network, tmp_path)
    samples = cache.samples(pairs, flip=True, corner=40)
    store.fill(samples + cache.samples(pairs, flip=True))
    assert len({sample.flips for sample in samples}) == 4
    for sample in samples:
        ends = [slice(-40, None) if axis in sample.flips else slice(40) for axis in (2, 3)]
        files = sample.pair.distorted, sample.pair.reference
        expected = metric(*(read_image(path)[..., *ends].flip(sample.flips) for path in files))
        found = predict(metric.network.head, [store.read(sample)])
        assert_close(found, expected[:, 0], atol=1e-3, rtol=0)


def test_synthetic_pairs_use_only_training_references(small_set, tmp_path):
    plan = make_plan(DataSettings("mine", small_set, range=(0, 1)))
    plan.parts["train"] = plan.parts["train"][::4]
    teachers = {name: Peer(name, torch.device("cpu")) for name in synthetic.TEACHERS}
    pairs = synthetic.make_pairs(plan, 20, tmp_path, teachers)
    own = {pair.reference for pair in pairs if tmp_path not in pair.reference.parents}
    assert own and own <= set(plan.references("train").values())
    assert all(0 <= pair.rating <= 1 for pair in pairs)
    assert len({pair.rating for pair in pairs if pair.distortion == "ladder"}) > 10
    again = synthetic.make_pairs(plan, 20, tmp_path, teachers)
    assert [pair.rating for pair in again] == pytest.approx([pair.rating for pair in pairs])
