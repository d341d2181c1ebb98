import onnxruntime
import torch
from support import random_pair
from torch.testing import assert_close


def test_onnx_runtime_reproduces_scores_and_maps_at_other_sizes(metric, onnx_model):
    session = onnxruntime.InferenceSession(onnx_model)
    assert session.get_modelmeta().custom_metadata_map["weights_sha256"] == metric.weights.sha256
    assert b"site-packages" not in onnx_model.read_bytes()
    for shape in ((32, 32, 1), (97, 257, 3), (530, 601, 1)):
        distorted, reference = random_pair(*shape)
        found = session.run(None, {"distorted": distorted.numpy(), "reference": reference.numpy()})
        expected = list(metric.assess(distorted, reference))
        assert_close([torch.from_numpy(array) for array in found], expected, atol=1e-3, rtol=0)
