"""The forward pass of DINOv2, against that of transformers."""

import subprocess
import sys

import pytest
import torch
import transformers

from phenolens import InputError
from phenolens.nets.dinov2 import Dinov2
from phenolens.nets.encoders import Encoder

CPU = torch.device("cpu"), torch.float32
CROPS = torch.ones(2, 3, 20, 20).numpy()


def saved(folder, **variant):
    """With random values in all weights, since norms and biases begin as ones and zeros."""
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=3, num_attention_heads=2, image_size=70, **variant
    )
    net = transformers.AutoModel.from_config(config).eval()
    for weights in net.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    net.save_pretrained(folder)
    return net


@pytest.mark.parametrize("side", [42, 70, 98])
def test_each_layer_is_that_of_transformers(tmp_path, side):
    net, pictures = saved(tmp_path), torch.randn(2, 3, side, side)
    with torch.inference_mode():
        expected = net(pictures, output_hidden_states=True).hidden_states
        torch.testing.assert_close(tuple(Dinov2.load(tmp_path, *CPU).layers(pictures)), expected, atol=1e-4, rtol=1e-4)


def test_another_variant_is_left_to_transformers(tmp_path):
    saved(tmp_path, use_swiglu_ffn=True)
    assert Dinov2.load(tmp_path, *CPU) is None
    assert Encoder.find(str(tmp_path)).embed(CROPS).shape == (2, 2 * 16)


def test_damaged_weights_are_refused(tmp_path):
    saved(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"half")
    with pytest.raises(InputError, match="cannot be loaded"):
        Encoder.find(str(tmp_path)).embed(CROPS)


def test_calling_a_patient_loads_no_library_that_it_does_not_need(tmp_path):
    saved(tmp_path)
    script = (
        "import sys, numpy, phenolens.diagnosis.predicting; from phenolens.nets.encoders import Encoder; "
        "Encoder.find(sys.argv[1]).embed(numpy.ones((1, 3, 20, 20), 'f4')); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert not {"transformers", "sklearn", "scipy", "matplotlib", "numba"} & set(loaded.stdout.split())
