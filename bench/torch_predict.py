"""Usage: torch_predict.py HUB_NAME PHOTO

What `flatout predict` does for a timm ResNet-50, with the fewest imports that it takes.
"""

import json
import sys

import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torchvision import models, transforms


def main() -> None:
    name, photo = sys.argv[1:]
    with torch.device("meta"):
        network = models.resnet50()
    network.load_state_dict(load_file(hf_hub_download(name, "model.safetensors")), assign=True)
    recipe = transforms.Compose(
        [
            transforms.Resize(235, transforms.InterpolationMode.BICUBIC),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    with torch.inference_mode():
        scores = network.eval()(recipe(Image.open(photo).convert("RGB"))[None])
    print(json.dumps({"top": scores[0].softmax(0).topk(5).indices.tolist()}))


if __name__ == "__main__":
    main()
