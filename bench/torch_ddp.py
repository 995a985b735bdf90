"""One rank of PyTorch's DistributedDataParallel on Gloo, tuned, on a synthetic batch."""

import json
import time

import torch
from step_timing import step_options
from torch import distributed
from torch_networks import make_network

WARM_UP_STEPS = 2  # DDP rearranges its buckets after the first


def main() -> None:
    options = step_options(__doc__).parse_args()
    torch.set_flush_denormal(True)
    torch.set_num_threads(options.threads)
    distributed.init_process_group("gloo")
    network, shape, classes = make_network(options.model)
    network.to(memory_format=torch.channels_last)
    shared = torch.nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
    optimizer = torch.optim.SGD(shared.parameters(), lr=1e-3, momentum=0.9, fused=True)
    images = torch.randn(options.batch_size, *shape).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(classes, (options.batch_size,))
    start = 0.0
    for step in range(WARM_UP_STEPS + options.steps):
        if step == WARM_UP_STEPS:
            start = time.perf_counter()
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.cross_entropy(shared(images), labels))
        optimizer.step()
    images_done = distributed.get_world_size() * options.batch_size * options.steps
    print(
        json.dumps(
            {"results": [{"images_per_second": images_done / (time.perf_counter() - start)}]}
        )
    )
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
