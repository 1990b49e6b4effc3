import numpy as np
import onnxruntime
import pytest
import torch
from support import DATA, RATE, config_of, needs_data

from frametk.audio import read_audio
from frametk.detection.segmentation_weights import find_onnx_file
from frametk.errors import UserError
from frametk.models.network import Shape, build_network

SPEC = config_of("librispeech", "osd/model=pretrained").osd.model


@pytest.fixture(scope="module")
def onnx_file():
    try:
        return find_onnx_file(SPEC["repository"], None)
    except UserError:
        pytest.skip("the Hugging Face hub cannot be reached")


def load(source):
    network = build_network(SPEC, Shape(RATE, 1, 80, 3)).eval()
    assert network.load_pretrained(source)
    return network


def largest_difference(onnx_file, samples):
    theirs = np.exp(
        onnxruntime.InferenceSession(onnx_file).run(None, {"input_values": samples[None, None]})[0][0]
    )
    network = load(onnx_file.parents[1])
    with torch.no_grad():
        classes = network.head(network.hidden(torch.tensor(samples)[None])).softmax(dim=2)[0].numpy()
        voices = network(torch.tensor(samples)[None]).sigmoid()[0].numpy()
    assert theirs[:, 4:].sum(axis=1).max() > 0.5  # the comparison covers some overlap
    expected_voices = np.stack([1 - theirs[:, 0], theirs[:, 4:].sum(axis=1)], axis=1)
    return max(
        np.abs(classes - theirs[:, [0, 1, 2, 4, 3, 5, 6]]).max(),
        np.abs(voices[:, :2] - expected_voices).max(),
    )


def test_it_matches_onnxruntime_on_synthetic_voices(onnx_file, demo):
    first, second = sorted((demo / "exp/default/stages/simulate/train/audio").iterdir())[:2]
    one, other = (read_audio(path, RATE, end=10) for path in (first, second))
    assert largest_difference(onnx_file, one / one.std() + other / other.std()) < 0.01


@needs_data
@pytest.mark.parametrize("start", [0, 10, 20])
def test_it_matches_onnxruntime_on_a_real_meeting(onnx_file, start):
    assert (
        largest_difference(
            onnx_file, read_audio(DATA / "ami_excerpts/test/tst00.flac", RATE, start, start + 10)
        )
        < 0.01
    )


def test_another_file_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"no model\.onnx"):
        load(tmp_path)
    (tmp_path / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(UserError, match="not the unquantised ONNX export"):
        load(tmp_path)
