"""Times PyTorch's training or inference steps on one synthetic batch."""

import torch
from step_timing import report_speed, step_options
from torch.nn import functional
from torch_networks import make_network


def main() -> None:
    parser = step_options(__doc__)
    parser.add_argument("--mode", choices=("train", "infer"), required=True)
    parser.add_argument("--optimizer", choices=("default", "foreach", "fused"), default="default")
    parser.add_argument("--tuned", action="store_true", help="channels-last, no denormal numbers")
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()

    # Before any worker thread starts, so that they inherit it.
    torch.set_flush_denormal(options.tuned)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    network, shape, classes = make_network(options.model)
    images = torch.randn(options.batch_size, *shape)
    labels = torch.randint(classes, (options.batch_size,))
    network.train(options.mode == "train")
    if options.tuned and options.mode == "infer":
        from torch.fx.experimental.optimization import fuse

        network = fuse(network)
    if options.tuned:
        network.to(memory_format=torch.channels_last)
        images = images.contiguous(memory_format=torch.channels_last)
    forward = torch.compile(network) if options.compile else network

    if options.mode == "infer":
        with torch.inference_mode():
            report_speed(lambda: forward(images), options.batch_size, options.steps)
        return

    optimizer = torch.optim.SGD(
        network.parameters(),
        lr=1e-3,
        momentum=0.9,
        foreach=options.optimizer == "foreach" or None,
        fused=options.optimizer == "fused" or None,
    )

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(functional.cross_entropy(forward(images), labels))
        optimizer.step()

    report_speed(step, options.batch_size, options.steps)


if __name__ == "__main__":
    main()
