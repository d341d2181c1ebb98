"""What anyone expects of a metric, on kinds of picture that the weights were not trained on."""

import itertools

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from skimage import data, metrics

from iqagl_plugin.data.distortions import jpeg, to_bytes
from iqagl_plugin.data.ladders import LADDERS, shift


def screenshot():
    canvas = Image.new("RGB", (256, 192), "#1e1e2e")
    draw = ImageDraw.Draw(canvas)
    draw.rectangle((0, 0, 256, 22), "#3b5bdb")
    draw.rounded_rectangle((170, 160, 245, 184), 6, "#2f9e44")
    for row, ink in zip(range(10), itertools.cycle(["white", "#f9e2af", "#89dceb"]), strict=False):
        draw.text(
            (6, 4 + 18 * row), f"{row}  score = metric(a, b)", ink, ImageFont.load_default(13)
        )
    return np.asarray(canvas)


PICTURES = {
    "portrait": lambda: data.astronaut()[:256, 100:356],
    "still life": lambda: data.coffee()[50:242, 200:456],
    "screenshot": screenshot,
    "text": lambda: np.dstack([data.page()[:, :256]] * 3),
    "line art": lambda: np.dstack([255 - cv2.Canny(data.camera(), 100, 200)[64:256, 128:384]] * 3),
    "greyscale": lambda: np.dstack([data.camera()[64:256, 128:384]] * 3),
}


@pytest.fixture(scope="module", params=PICTURES)
def picture(request):
    return PICTURES[request.param]() / 255


@pytest.fixture(scope="module")
def score(metric, picture):
    reference = metric.prepare(picture)
    return lambda distorted: metric(to_bytes(distorted), reference).item()


def distort(name, image, strength):
    return to_bytes(LADDERS[name][0](image, strength, np.random.default_rng(0))) / 255


@pytest.mark.parametrize("name", LADDERS)
def test_scores_fall_wherever_psnr_falls_by_a_decibel(picture, score, name):
    images = [distort(name, picture, strength) for strength in LADDERS[name][1]]
    steps = [(metrics.mean_squared_error(image, picture), score(image)) for image in images]
    for (error, value), (later_error, later_value) in itertools.combinations(steps, 2):
        if later_error > error * 10**0.1:
            assert 0 < later_value < value, steps


def test_jpeg_10_is_better_than_nonsense_and_worse_than_a_shift(picture, score):
    rng, (height, width) = np.random.default_rng(0), picture.shape[:2]
    unrelated, flat = data.chelsea()[:height, :width] / 255, np.full_like(picture, 0.5)
    nonsense = [score(image) for image in (unrelated, flat, rng.random(flat.shape), 1 - picture)]
    shifted = [score(shift(picture, *move)) for move in ((0, 1), (1, 0), (0, -1))]
    assert max(nonsense) < score(jpeg(picture, 10, rng)) < min(shifted)


@pytest.mark.parametrize(("name", "strength"), [("jpeg", 25), ("blur", 1.3), ("noise", 12)])
def test_flipping_or_tiling_both_images_hardly_matters(metric, name, strength):
    reference = data.astronaut()[:384] / 255
    pair = distort(name, reference, strength), reference
    for change in (np.fliplr, np.flipud, lambda image: np.tile(image, (2, 2, 1))):
        assert abs(metric(*map(change, pair)) - metric(*pair)) < 0.01


def ruin(image, top, left):
    result = image.copy()
    result[top : top + 64, left : left + 64] = np.random.default_rng(0).integers(
        0, 256, (64, 64, 3)
    )
    return result


def test_a_ruined_block_counts_wherever_it_lies(metric):
    reference = data.coffee()[:384, :512]
    prepared = metric.prepare(reference)
    for top, left in itertools.product((0, 145, 320), (0, 210, 448)):
        assert metric(ruin(reference, top, left), prepared) <= 1 - 0.01


def test_a_ruined_block_counts_at_4k(metric):
    reference = np.tile(data.coffee(), (6, 7, 1))[:2160, :3840]
    assert metric(ruin(reference, 2096, 3776), reference) <= 1 - 2e-4
