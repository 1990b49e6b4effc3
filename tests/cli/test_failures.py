import pytest
import torch

from frametk.cli.failures import explain


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)"),
    ],
)
def test_a_full_gpu_is_one_message_that_says_what_to_lower(error):
    assert "train.batch_size" in explain(error, in_recipe=True)
    assert "--device cpu" in explain(error, in_recipe=False)


def test_a_bug_keeps_its_traceback():
    assert explain(RuntimeError("CUDA error: device-side assert triggered"), in_recipe=True) is None
