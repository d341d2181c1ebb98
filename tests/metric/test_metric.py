from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from support import noisy, random_pair, save, tensor
from torch.testing import assert_close

from iqagl_plugin import Metric, explain
from iqagl_plugin.data.distortions import to_bytes
from iqagl_plugin.errors import ConfigError, ImageError

sides = st.integers(32, 150)


@given(sides, sides)
def test_identical_images_score_exactly_one_and_others_less(metric, height, width):
    distorted, reference = random_pair(height, width)
    assert metric(reference.clone(), reference).tolist() == [[1.0]]
    assert 0 <= metric(distorted, reference) < 1


@given(sides, sides, st.sampled_from([0, 0.5, 1]), st.sampled_from([0, 0.5, 1]))
def test_every_pixel_counts(metric, height, width, down, across):
    reference = torch.full((3, height, width), 0.25)
    distorted = reference.clone()
    distorted[:, int(down * (height - 1)), int(across * (width - 1))] = 1
    assert metric(distorted, reference) < 1 - 1e-5


@pytest.mark.parametrize("side", [32, 128])
def test_one_level_in_one_pixel_hardly_counts(metric, photo, side):
    for reference in (to_bytes(photo[:side, :side]), np.zeros((side, side, 3), np.uint8)):
        distorted = reference.copy()
        distorted[9, 9] ^= 1
        assert metric(distorted, reference) > 0.999


def test_a_pair_scores_the_same_again_in_a_batch_prepared_and_in_threads(metric):
    distorted, reference = random_pair(200, 330, batch=5)
    alone = torch.cat([metric(d, r) for d, r in zip(distorted, reference, strict=True)])
    assert_close(metric(distorted, reference), alone, atol=1e-5, rtol=0)
    with ThreadPoolExecutor(4) as pool:
        assert_close(torch.cat(list(pool.map(metric, distorted, reference))), alone)
    assert metric(distorted[0], reference[0]) == alone[0]
    against_first = metric(distorted, reference[:1].expand(5, -1, -1, -1))
    assert_close(metric(distorted, metric.prepare(reference[0])), against_first, atol=1e-5, rtol=0)


@pytest.mark.parametrize("first", [0, 0.5, 1, None])
@pytest.mark.parametrize("second", [0, 0.5, 1, None])
def test_values_and_gradients_are_finite(metric, photo, first, second):
    pair = [
        (tensor(photo[:40, :50]) if level is None else torch.full((1, 3, 40, 50), float(level)))
        for level in (first, second)
    ]
    score = metric(*(image.requires_grad_() for image in pair))
    assert 0 <= score <= 1
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(score, pair))


def test_every_kind_of_input_gives_the_same_score(metric, photo, tmp_path):
    pixels = to_bytes(noisy(photo, 0.05))
    path, expected = save(tmp_path / "é.png", pixels / 255), metric(tensor(pixels / 255), photo)
    as_tensor = torch.from_numpy(pixels).permute(2, 0, 1)
    for source in (path, str(path), Image.open(path), pixels, pixels / 255, as_tensor):
        assert_close(metric(source, photo), expected)
    bgr = Metric(channel_order="bgr")
    assert_close(bgr(pixels[..., ::-1], tensor(photo)), expected)
    grey = pixels[..., 0]
    assert_close(metric(grey, photo), metric(np.dstack([grey] * 3), photo))


GOOD = torch.zeros(1, 3, 40, 40)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (torch.zeros(1, 3, 40, 41), "sizes differ: the distorted image is 41×40"),
        (torch.zeros(2, 3, 40, 40), "batches differ"),
        (torch.zeros(0, 3, 40, 40), "empty batch"),
        (torch.zeros(1, 3, 31, 40), "32×32 pixels are needed"),
        (torch.zeros(1, 40, 40, 3), "must have shape"),
        (np.zeros((3, 40, 40)), "must have shape"),
        (GOOD + torch.nan, "NaN"),
        (GOOD + torch.inf, "infinite"),
        (GOOD + 255, "outside 0 to 1"),
        (GOOD - 0.01, "outside 0 to 1"),
        (GOOD.long(), "no known range"),
        (torch.zeros(1).expand(1, 3, 11000, 11000), "limit of 120 megapixels"),
        ([[0]], "cannot read a list"),
        ("absent.png", "cannot read absent.png"),
    ],
)
def test_bad_input_names_its_cause(metric, image, message):
    with pytest.raises(ImageError, match=message):
        metric(image, GOOD)
    with pytest.raises(ImageError):
        metric(GOOD, image)


def test_options_change_the_images_as_they_say(metric, photo):
    distorted, inner = noisy(photo, 0.1), np.s_[4:-4, 4:-4]
    assert Metric(crop_border=4)(distorted, photo) == metric(distorted[inner], photo[inner])
    luma = [image @ [0.299, 0.587, 0.114] for image in (distorted, photo)]
    assert_close(Metric(test_y_channel=True)(distorted, photo), metric(*luma))
    assert Metric(check_input_range=False)(photo + 0.1, photo) < 1


def test_weights_move_between_back_ends(metric):
    pair, other = random_pair(70, 90), Metric(backend="torchvision")
    assert (metric.backend, other.backend) == ("grid_sample", "torchvision")
    assert_close(other(*pair), metric(*pair))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crop_boarder": 4}, "did you mean 'crop_border'"),
        ({"crop_border": -1}, "0 or more"),
        ({"precision": "half"}, "one of 'float32', 'bfloat16'"),
        ({"pretrained_backbones": False}, "pretrained=False"),
        ({"network": {"gate": False}}, "pretrained=False"),
    ],
)
def test_a_bad_option_raises(options, message):
    with pytest.raises(ConfigError, match=message):
        Metric(**options)


def test_a_reference_prepared_by_another_metric_is_refused(metric):
    with pytest.raises(ImageError, match="another metric"):
        metric(GOOD, Metric(crop_border=2).prepare(GOOD))


def test_the_maps_add_up_to_the_score_and_show_where_a_defect_is(metric, photo):
    distorted = photo.copy()
    distorted[64:96, 96:128] = noisy(photo, 0.2)[64:96, 96:128]
    score, quality, weight = explain(distorted, photo)
    assert_close(score.cpu(), metric(distorted, photo), atol=1e-3, rtol=0)
    assert_close((quality * weight).sum(), score.sum())
    assert quality.shape == (1, 4, 5) and quality.argmin() == 2 * 5 + 3
    assert quality[0, 2, 3] < 0.5 and quality[0, 0, 0] > 0.97


def test_window_borders_leave_no_seams(metric):
    """The ViT's windows meet every 8 patches."""
    reference = np.full((512, 1024, 3), 0.5)
    maps = explain(noisy(reference, 0.03), reference, metric)
    for values in (maps.quality[0], maps.weight[0] / maps.weight.mean()):
        by_place = values[2:-2, 4:-4].reshape(-1, 8).T.numpy()
        assert stats.f_oneway(*by_place).pvalue > 0.01
