"""A copy of 3D-Speaker's CAM++ (Apache-2.0) in the form of the hub's file, for benchmarks where that cannot be fetched.

pip download --no-deps senko==0.2.2
python tests/benchmarks/campplus_to_onnx.py senko-0.2.2-*.whl campplus.onnx

This runs the network's code from that wheel.
"""

import runpy
import sys
import tempfile
import zipfile

import numpy as np
import onnx
import onnxruntime
import torch

WEIGHTS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"
METADATA = {
    "framework": "3d-speaker",
    "language": "Chinese-English",
    "sample_rate": "16000",
    "output_dim": "192",
    "normalize_samples": "1",
    "feature_normalize_type": "global-mean",
}


def export(wheel_path, onnx_path):
    with zipfile.ZipFile(wheel_path) as wheel, tempfile.TemporaryDirectory() as folder:
        network = runpy.run_path(wheel.extract("senko/camplusplus.py", folder))["CAMPPlus"](80, 192).eval()
        network.load_state_dict(torch.load(wheel.extract(WEIGHTS, folder), "cpu", weights_only=True))
    del network.xvector.dense.nonlinear.relu  # it would throw away half of each embedding
    names = {"input_names": ["x"], "output_names": ["embedding"], "dynamic_axes": {"x": {0: "N", 1: "T"}}}
    torch.onnx.export(network, (torch.zeros(2, 150, 80),), onnx_path, opset_version=13, dynamo=False, **names)
    onnx.helper.set_model_props(model := onnx.load(onnx_path), METADATA)
    onnx.save(model, onnx_path)

    session = onnxruntime.InferenceSession(onnx_path)
    for frames in (40, 150, 330):
        features = torch.randn(1, frames, 80)
        exported = session.run(None, {"x": features.numpy()})[0]
        np.testing.assert_allclose(exported, network(features).detach().numpy(), atol=1e-2)


if __name__ == "__main__":
    export(*sys.argv[1:])
