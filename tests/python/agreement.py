"""Runs flatout and PyTorch from the same weights, batches and settings, and compares them.

Rounding has no fixed size, so float64 is the truth and PyTorch's own fp32 error is the yardstick.
A value within rounding of ReLU's corner can fall on either side, which moves gradients by far more
than rounding does, in either program. So each distance is the least over some independent trials:
a real fault shows in all of them.
"""

import copy
import json
import subprocess
from pathlib import Path

import torch
from conftest import BIN
from safetensors.torch import load_file, save_file
from torch.optim import lr_scheduler

# On work this small, PyTorch's threads mostly wait for each other.
torch.set_num_threads(1)

TIMES_PYTORCH_ERROR = 3
ONE_ROUNDING = 2.0**-23
# Below this, PyTorch has met no corner, and further trials could only help flatout.
ROUNDING_ALONE = 2e-4
CLASSES = 10
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SETTINGS = {
    "optimizer": "sgd",
    "lr": 2.0**-9,
    "weight-decay": 1e-2,
    "label-smoothing": 0.1,
    "schedule": "constant",
    "warmup-epochs": 0,
    "winograd": False,
    "precision": "fp32",
}


def winograd_growth():
    """How much larger the rounding of F(4, 3) and F(2, 5) can be than that of a direct sum.

    A plane's sum is rounded in proportion to its size, which for independent data is the norms of
    its rows of the weight and input transforms. The output transform adds those errors in squares,
    along both axes. A direct sum has the size sqrt(taps).
    """
    points = torch.tensor([0, 0.625, -0.625, 1.5, -1.5], dtype=torch.float64)

    def powers(count):
        return torch.cat([points[:, None] ** torch.arange(count), torch.eye(count)[-1:]])

    inputs = torch.linalg.inv(powers(6)).square().sum(0)
    return max(
        float((powers(7 - taps).square().T @ (powers(taps).square().sum(1) * inputs)).mean()) / taps
        for taps in (3, 5)
    )


def normalised(pixels, dtype):
    mean, deviation = (torch.tensor(values).to(dtype) for values in (MEAN, DEVIATION))
    return ((pixels.to(dtype) / 255 - mean) / deviation).permute(0, 3, 1, 2).contiguous()


def make_optimizer(network, settings):
    groups = [
        {
            "params": [parameter],
            "lr": settings["lr"] * settings.get("lr-factor", {}).get(name.split(".")[0], 1),
            "weight_decay": settings["weight-decay"] if parameter.ndim in (2, 4) else 0,
        }
        for name, parameter in network.named_parameters()
        if parameter.requires_grad
    ]
    name, momentum = settings["optimizer"], settings.get("momentum", 0.9)
    if name in ("sgd", "nesterov"):
        return torch.optim.SGD(groups, momentum=momentum, nesterov=name == "nesterov")
    kind = torch.optim.Adam if name == "adam" else torch.optim.AdamW
    betas = (momentum, settings.get("beta2", 0.999))
    return kind(groups, betas=betas, eps=settings.get("opt-eps", 1e-8))


def make_schedule(optimizer, settings):
    rise = settings["warmup-epochs"]
    if rise > 0:
        parts = [
            lr_scheduler.LinearLR(optimizer, 1 / rise, total_iters=rise - 1),
            lr_scheduler.CosineAnnealingLR(optimizer, settings["epochs"] - rise),
        ]
        return lr_scheduler.SequentialLR(optimizer, parts, [rise])
    if settings["schedule"] == "cosine":
        return lr_scheduler.CosineAnnealingLR(optimizer, settings["epochs"])
    if settings["schedule"] == "step":
        return lr_scheduler.StepLR(optimizer, settings["decay-epochs"], settings["decay-rate"])
    return lr_scheduler.ConstantLR(optimizer, 1)


def loss_of(outputs, labels, settings):
    """The scores and the loss. Any further outputs are those of auxiliary heads."""
    logits, *others = outputs if isinstance(outputs, tuple) else (outputs,)
    targets = torch.nn.functional.one_hot(labels, CLASSES).to(logits.dtype)
    weights = torch.tensor(settings.get("class-weights", [1] * CLASSES), dtype=logits.dtype)
    loss = torch.nn.CrossEntropyLoss(weights, label_smoothing=settings["label-smoothing"])
    return logits, loss(logits, targets) + 0.3 * sum(loss(other, targets) for other in others)


def moving_average(states, decay):
    shares = [decay**age for age in reversed(range(len(states)))]
    return {
        name: sum(share * state[name] for share, state in zip(shares, states, strict=True))
        / sum(shares)
        for name in states[0]
    }


def pytorch_results(network, pixels, labels, settings, dtype):
    network = copy.deepcopy(network).to(dtype)
    with torch.no_grad():
        results = {"inference logits": network.eval()(normalised(pixels[0], dtype))}
    network.train()
    for name in settings.get("freeze", ()):
        network.get_submodule(name).eval().requires_grad_(False)
    optimizer = make_optimizer(network, settings)
    schedule = make_schedule(optimizer, settings)
    states = []
    for step, (images, targets) in enumerate(zip(pixels, labels, strict=True)):
        optimizer.zero_grad()
        size = settings.get("micro-batch", len(images))
        for part, part_targets in zip(images.split(size), targets.split(size), strict=True):
            logits, loss = loss_of(network(normalised(part, dtype)), part_targets, settings)
            (loss * len(part) / len(images)).backward()
        if step == 0:
            results["training logits"] = logits.detach()
            trained = [(name, p) for name, p in network.named_parameters() if p.requires_grad]
            results |= {name: parameter.grad.clone() for name, parameter in trained}
        if "clip-grad" in settings:
            norm = torch.nn.utils.clip_grad_norm_(network.parameters(), settings["clip-grad"])
            assert norm > settings["clip-grad"]
        optimizer.step()
        schedule.step()
        if "ema" in settings:
            states.append(copy.deepcopy(network.state_dict()))
    final = moving_average(states, settings["ema"]) if states else network.state_dict()
    return results | {f"final {name}": value for name, value in final.items()}


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {item}" for key, item in value.items()) + "}"
    return json.dumps(value)


def flatout_results(network, pixels, labels, settings):
    save_file(network.state_dict(), "start")
    save_file({"pixels": pixels.float(), "labels": labels.float()}, "batches")
    lines = [f"{key} = {toml_value(value)}\n" for key, value in settings.items()]
    Path("config.toml").write_text("".join(lines))
    subprocess.run([BIN / "step_probe", "start", "batches", "end", "config.toml"], check=True)
    final = {f"final {name}": value for name, value in load_file("end").items()}
    results = load_file("end.first") | final
    for name in ("start", "end", "end.first"):
        Path(name).unlink()
    return results


def distance(found, truth):
    assert found.shape == truth.shape
    assert found.isfinite().all()
    return float((found.double() - truth).norm() / truth.double().norm())


def made_unusual(network):
    """Norms, scales and biases start away from 0 and 1, where mistakes would hide."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.weight.data.uniform_(0.3, 1)
            layer.bias.data.uniform_(-0.3, 0.3)
            layer.running_mean.uniform_(-0.3, 0.3)
            layer.running_var.uniform_(0.7, 1.5)
        if isinstance(layer, torch.nn.LayerNorm):
            layer.weight.data.uniform_(0.3, 1)
            layer.bias.data.uniform_(-0.3, 0.3)
        if getattr(layer, "gamma", None) is not None:
            layer.gamma.data.uniform_(0.3, 1)
        if hasattr(layer, "cls_token"):
            layer.cls_token.data.uniform_(-0.3, 0.3)
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear) and layer.bias is not None:
            layer.bias.data.uniform_(-0.1, 0.1)
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0
    return network


def compare(model, make_network, shape, trials=20, only="", **changes):
    """`shape` is steps, batch, height and width. `changes` are train's settings."""
    allowed = TIMES_PYTORCH_ERROR * (winograd_growth() if changes.get("winograd") else 1)
    changes = {key.replace("_", "-"): value for key, value in changes.items()}
    settings = SETTINGS | {"model": str(model), "epochs": shape[0]} | changes
    ours, theirs = {}, {}
    for seed in range(trials):
        torch.manual_seed(seed)
        network = made_unusual(make_network())
        pixels = torch.randint(256, (*shape, 3), dtype=torch.uint8)
        job = (network, pixels, torch.randint(CLASSES, shape[:2]), settings)
        truth = pytorch_results(*job, torch.float64)
        keys = [key for key in truth if only in key and "num_batches_tracked" not in key]
        for distances, found in (
            (theirs, pytorch_results(*job, torch.float32)),
            (ours, flatout_results(*job)),
        ):
            assert found.keys() == truth.keys()
            for key in keys:
                distances.setdefault(key, []).append(distance(found[key], truth[key]))
        ratios = {key: min(ours[key]) / (min(theirs[key]) + ONE_ROUNDING) for key in keys}
        worst = max(ratios, key=ratios.get)
        # Above 1, the truth is 0, as for a bias that a later batch norm takes out again.
        yardsticks = [error for error in map(min, theirs.values()) if error < 1]
        if ratios[worst] <= allowed and max(yardsticks) < ROUNDING_ALONE:
            break
    print(f"{len(ratios)} tensors; worst is {worst}: {ours[worst]} against {theirs[worst]}")
    assert ratios[worst] <= allowed, (worst, ours[worst], theirs[worst])
