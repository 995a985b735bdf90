"""What the tests of other programs' models share."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import run_flatout
from PIL import Image
from safetensors.torch import save_file
from timm.models._hub import save_config_for_hf


def noise_image(width, height):
    blocks = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
    Image.fromarray(blocks).resize((width, height), Image.Resampling.NEAREST).save("image.png")
    return Image.open("image.png")


def save_timm_folder(network, folder, recipe=None):
    Path(folder).mkdir(exist_ok=True)
    save_file(network.state_dict(), Path(folder, "model.safetensors"))
    save_config_for_hf(network, Path(folder, "config.json"), None, None, recipe)


def predicted(model, *flags):
    """The names and the probabilities in output order for image.png, and the messages."""
    done = run_flatout("predict", model, "image.png", "--top", 99, "--json", *flags)
    top = sorted(json.loads(done.stdout)["predictions"][0]["top"], key=lambda one: one["index"])
    return [one["class"] for one in top], [one["probability"] for one in top], done.stderr


def close_to(probabilities):
    return pytest.approx(np.asarray(probabilities).tolist(), abs=2e-5)
