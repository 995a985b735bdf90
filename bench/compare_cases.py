"""What bench/compare measures: for each case, flatout's command and those of its peers."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

PYTHON = ".peers/venv/bin/python"
FASHION_MNIST = "/usr/share/datasets/fashion-mnist"
MNIST = os.environ.get("MNIST", FASHION_MNIST)
# Keeps glibc from giving large tensors back to the kernel, only to fault them in at the next step.
TUNED_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
# In a command, stands for a folder that does not exist yet.
FRESH_FOLDER = "{fresh folder}"


@dataclass(frozen=True)
class Settings:
    flatout: str
    threads: int
    steps: int | None
    epochs: int
    compile: bool
    scratch: Path


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    title: str
    # flatout comes first.
    contenders: list[Contender]
    # Judged by the wall time of the whole process, instead of the speed it reports.
    whole_run: bool = False
    preparation: list[str] | None = None


@dataclass(frozen=True)
class Steps:
    """A number of steps on one synthetic batch."""

    settings: Settings
    mode: str
    model: str
    batch_size: int
    default_steps: int

    def flags(self, model: str | None = None, threads: int | None = None) -> list[str]:
        return [
            *("--model", model or self.model),
            *("--batch-size", str(self.batch_size)),
            *("--steps", str(self.settings.steps or self.default_steps)),
            *("--threads", str(threads or self.settings.threads)),
        ]

    def pytorch(self, name: str, *flags: str, threads: int | None = None) -> Contender:
        command = [
            PYTHON,
            "bench/torch_steps.py",
            "--mode",
            self.mode,
            *self.flags(threads=threads),
        ]
        allocator = TUNED_ALLOCATOR if "--tuned" in flags else {}
        return Contender(f"PyTorch {name}", [*command, *flags], allocator)

    def tuned_pytorch(self, *flags: str) -> list[Contender]:
        eager = self.pytorch("tuned", "--tuned", *flags)
        compiled = self.pytorch("tuned, compiled", "--tuned", "--compile", *flags)
        return [eager, compiled] if self.settings.compile else [eager]

    def against(self, peers: list[Contender], preparation: list[str] | None = None) -> Case:
        command = [self.settings.flatout, "bench", "--mode", self.mode, *self.flags(), "--json"]
        title = f"{self.model} {self.mode}, batch {self.batch_size}"
        return Case(title, [Contender("flatout", command), *peers], preparation=preparation)


def photo_training(settings: Settings, model: str, default_steps: int, batch: int = 32) -> Case:
    steps = Steps(settings, "train", model, batch, default_steps)
    return steps.against([steps.pytorch("as installed"), *steps.tuned_pytorch("--optimizer=fused")])


def mlp_training(settings: Settings) -> Case:
    steps = Steps(settings, "train", "mlp", 10, 2000)
    peers = [
        steps.pytorch(f"{kind}, {count} thr.", "--tuned", f"--optimizer={kind}", threads=count)
        for kind in ("foreach", "fused")
        for count in sorted({1, settings.threads})
    ]
    return steps.against(peers)


def resnet_inference(settings: Settings, model: str, batch_size: int, default_steps: int) -> Case:
    steps = Steps(settings, "infer", model, batch_size, default_steps)
    file = str(settings.scratch / f"{model}-{batch_size}.onnx")
    onnx = Contender("ONNX Runtime", [PYTHON, "bench/onnx_steps.py", *steps.flags(model=file)])
    export = [PYTHON, "bench/onnx_export.py", model, str(batch_size), file]
    return steps.against([*steps.tuned_pytorch(), onnx], preparation=export)


def demo(settings: Settings) -> Case:
    shared = [FASHION_MNIST, "--epochs", str(settings.epochs), "--threads", str(settings.threads)]
    flatout = [
        settings.flatout,
        "train",
        *shared,
        "--model",
        "cnn",
        "--out",
        FRESH_FOLDER,
        "--json",
    ]
    contenders = [
        Contender("flatout", flatout),
        Contender("PyTorch tuned", [PYTHON, "bench/torch_demo.py", *shared], TUNED_ALLOCATOR),
    ]
    return Case(f"cnn on Fashion-MNIST, epochs: {settings.epochs}", contenders, whole_run=True)


def mnist(settings: Settings) -> Case:
    """examples/mnist.toml from start to finish."""
    recipe = ["--config", "examples/mnist.toml", "--threads", str(settings.threads)]
    flatout = [settings.flatout, "train", MNIST, *recipe, "--out", FRESH_FOLDER, "--json"]
    peers = [
        Contender(
            f"PyTorch tuned, {count} thr.",
            [PYTHON, "bench/torch_mnist.py", MNIST, "--threads", str(count)],
            TUNED_ALLOCATOR,
        )
        for count in sorted({1, settings.threads})
    ]
    return Case(f"mlp on {MNIST}", [Contender("flatout", flatout), *peers], whole_run=True)


CASES: dict[str, Callable[[Settings], list[Case]]] = {
    "resnet50-train": lambda settings: [photo_training(settings, "resnet50", 2)],
    "resnet18-train": lambda settings: [photo_training(settings, "resnet18", 3)],
    "alexnet-train": lambda settings: [photo_training(settings, "alexnet", 3, batch=64)],
    "googlenet-train": lambda settings: [photo_training(settings, "googlenet", 3)],
    "mobilenet-train": lambda settings: [photo_training(settings, "mobilenet_v2", 3)],
    "mlp-train": lambda settings: [mlp_training(settings)],
    "resnet50-infer": lambda settings: [
        resnet_inference(settings, "resnet50", 1, 30),
        resnet_inference(settings, "resnet50", 16, 4),
    ],
    "demo": lambda settings: [demo(settings)],
    "mnist": lambda settings: [mnist(settings)],
}
