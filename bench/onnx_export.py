"""Usage: onnx_export.py NETWORK BATCH_SIZE OUT

Runs apart from onnx_steps.py, so that ONNX Runtime is not charged PyTorch's memory.
"""

import sys

import torch
from torch_networks import make_network


def main() -> None:
    name, batch_size, out = sys.argv[1:]
    network, shape, _ = make_network(name)
    # A fixed batch size lets ONNX Runtime plan its memory. The newer exporter needs onnxscript.
    torch.onnx.export(network.eval(), (torch.randn(int(batch_size), *shape),), out, dynamo=False)


if __name__ == "__main__":
    main()
