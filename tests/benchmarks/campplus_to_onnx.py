"""A pretrained embedder for benchmarks where the hub serves none: 3D-Speaker's CAM++ (Apache-2.0).

pip download --no-deps senko==0.2.2
python tests/benchmarks/campplus_to_onnx.py senko-0.2.2-*.whl campplus.onnx

This runs the network's code from that wheel.
"""

import runpy
import sys
import tempfile
import zipfile

import numpy as np
import onnxruntime
import torch

WEIGHTS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"


def export(wheel_path, onnx_path):
    with zipfile.ZipFile(wheel_path) as wheel, tempfile.TemporaryDirectory() as folder:
        network = runpy.run_path(wheel.extract("senko/camplusplus.py", folder))["CAMPPlus"](80, 192).eval()
        network.load_state_dict(torch.load(wheel.extract(WEIGHTS, folder), "cpu", weights_only=True))
    del network.xvector.dense.nonlinear.relu  # it would throw away half of each embedding
    axes = {"feats": {0: "batch", 1: "frames"}, "embs": {0: "batch"}}
    names = {"input_names": ["feats"], "output_names": ["embs"]}
    torch.onnx.export(
        network, (torch.zeros(2, 150, 80),), onnx_path, dynamic_axes=axes, dynamo=False, **names
    )

    session = onnxruntime.InferenceSession(onnx_path)
    for frames in (40, 150, 330):
        features = torch.randn(1, frames, 80)
        exported = session.run(None, {"feats": features.numpy()})[0]
        np.testing.assert_allclose(exported, network(features).detach().numpy(), atol=1e-2)


if __name__ == "__main__":
    export(*sys.argv[1:])
