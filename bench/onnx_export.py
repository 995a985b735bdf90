"""Usage: onnx_export.py NETWORK BATCH_SIZE OUT [--int8]

Runs apart from onnx_steps.py, so that the runtimes are not charged PyTorch's memory.
"""

import sys

import torch
from onnxruntime import quantization
from torch_networks import make_network


class OneBatch:
    """Calibration data, which has no bearing on speed."""

    def __init__(self, images: torch.Tensor) -> None:
        self.left = [{"images": images.numpy()}]

    def get_next(self) -> object:
        return self.left.pop() if self.left else None


def main() -> None:
    name, batch_size, out, *flags = sys.argv[1:]
    network, shape, _ = make_network(name)
    images = torch.randn(int(batch_size), *shape)
    # Distinct weights, as the exporter merges equal ones and the quantizer then skips their layers.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.bias.data.uniform_(-0.1, 0.1)
    # A fixed batch size lets the runtimes plan their memory.
    torch.onnx.export(network.eval(), (images,), out, input_names=["images"], dynamo=False)
    if "--int8" in flags:
        quantization.quantize_static(
            out,
            out,
            OneBatch(images),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )


if __name__ == "__main__":
    main()
