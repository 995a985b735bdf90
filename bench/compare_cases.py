"""What bench/compare measures: for each case, flatout's command and those of its peers."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

PYTHON = ".peers/venv/bin/python"
FASHION_MNIST = "/usr/share/datasets/fashion-mnist"
MNIST = os.environ.get("MNIST", FASHION_MNIST)
# Keeps glibc from giving large tensors back to the kernel, only to fault them in at the next step.
TUNED_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
# In a command, stands for a folder that does not exist yet.
FRESH_FOLDER = "{fresh folder}"
ON_THE_CPU = ["--device", "cpu", "--json"]
PUBLISHED = "timm/resnet50.a1_in1k"
DINOV2 = "vit_small_patch14_dinov2"
MOBILENET_V3 = "mobilenetv3_small_100"


@dataclass(frozen=True)
class Settings:
    flatout: str
    threads: int
    steps: int | None
    epochs: int
    compile: bool
    tuned_only: bool

    scratch: Path
    photos: Path | None

    def photo_folder(self) -> Path:
        if self.photos is None:
            sys.exit("this case needs --photos, a folder with a few hundred JPEGs")
        return self.photos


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
    preparation: list[list[str]] = field(default_factory=list)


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

    def against(
        self,
        peers: list[Contender],
        preparation: list[list[str]] | None = None,
        model: str | None = None,
    ) -> Case:
        command = [
            self.settings.flatout,
            "bench",
            "--mode",
            self.mode,
            *self.flags(model),
            *ON_THE_CPU,
        ]
        title = f"{self.model} {self.mode}, batch {self.batch_size}"
        return Case(title, [Contender("flatout", command), *peers], preparation=preparation or [])


def photo_training(settings: Settings, model: str, default_steps: int, batch: int = 32) -> Case:
    steps = Steps(settings, "train", model, batch, default_steps)
    installed = [] if settings.tuned_only else [steps.pytorch("as installed")]
    return steps.against([*installed, *steps.tuned_pytorch("--optimizer=fused")])


def mlp_training(settings: Settings) -> Case:
    steps = Steps(settings, "train", "mlp", 10, 3000)
    peers = [
        steps.pytorch(f"{kind}, {count} thr.", "--tuned", f"--optimizer={kind}", threads=count)
        for kind in ("foreach", "fused")
        for count in sorted({1, settings.threads})
    ]
    return steps.against(peers)


def runtimes(steps: Steps, file: str, file_for_one: str) -> list[Contender]:
    """`file_for_one` has a batch of one, for a network whose batch size cannot be changed."""

    def command(model: str, runtime: str) -> list[str]:
        return [PYTHON, "bench/onnx_steps.py", *steps.flags(model=model), "--runtime", runtime]

    peers = [
        Contender("ONNX Runtime", command(file, "onnxruntime")),
        Contender("OpenVINO, latency", command(file, "latency")),
    ]
    if steps.batch_size > 1:
        # OpenVINO then gives each core a request of its own.
        peers += [Contender("OpenVINO, throughput", command(file_for_one, "throughput"))]
    return peers


def inference(settings: Settings, model: str, default_steps: int) -> list[Case]:
    cases = []
    for batch_size in (1, 16):
        steps = Steps(settings, "infer", model, batch_size, max(2, default_steps // batch_size))
        file = str(settings.scratch / f"{model}-{batch_size}.onnx")
        export = [PYTHON, "bench/onnx_export.py", model, str(batch_size), file]
        file_for_one = str(settings.scratch / f"{model}-1.onnx")
        cases.append(steps.against(runtimes(steps, file, file_for_one), [export]))
    return cases


def int8_inference(settings: Settings, batch_size: int, default_steps: int) -> Case:
    steps = Steps(settings, "infer", "resnet50", batch_size, default_steps)
    file = str(settings.scratch / f"int8-{batch_size}.onnx")
    ours = str(settings.scratch / "int8.safetensors")
    preparation = [[PYTHON, "bench/onnx_export.py", steps.model, str(batch_size), file, "--int8"]]
    if batch_size == 1:
        data = str(settings.photo_folder())
        preparation += [[settings.flatout, "quantize", f"hf:{PUBLISHED}", data, "--out", ours]]
    file_for_one = str(settings.scratch / "int8-1.onnx")
    case = steps.against(runtimes(steps, file, file_for_one), preparation, ours)
    return replace(case, title=f"{case.title}, int8")


def one_prediction(settings: Settings) -> Case:
    photo = str(min(settings.photo_folder().rglob("*.[jJ][pP]*[gG]")))
    flatout = [settings.flatout, "predict", f"hf:{PUBLISHED}", photo, *ON_THE_CPU]
    # Both then read the same cache, and ask no server.
    offline = {"HF_HUB_OFFLINE": "1"}
    # The preparation leaves Python its compiled modules.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    script = [PYTHON, "bench/torch_predict.py", PUBLISHED, photo]
    contenders = [Contender("flatout", flatout, offline), Contender("PyTorch", script, offline)]
    return Case("resnet50, one photo", contenders, whole_run=True, preparation=[flatout, script])


def recomputation(settings: Settings) -> Case:
    steps = Steps(settings, "train", "resnet50", 32, 2)
    plain = steps.against([steps.pytorch("as installed")])
    ours, peer = plain.contenders
    contenders = [
        Contender("flatout in 1.15 GB", [*ours.command, "--memory-limit", "1.15GB"]),
        Contender("flatout, no limit", ours.command),
        peer,
    ]
    return Case(plain.title, contenders)


def without(settings: Settings) -> Case:
    plain = Steps(settings, "train", "resnet50", 32, 2).against([])
    (ours,) = plain.contenders
    others = [Contender(flag, [*ours.command, flag]) for flag in ("--no-fusion", "--no-winograd")]
    return Case(plain.title, [ours, *others])


def demo(settings: Settings) -> Case:
    shared = [FASHION_MNIST, "--epochs", str(settings.epochs), "--threads", str(settings.threads)]
    flatout = [
        settings.flatout,
        "train",
        *shared,
        "--model",
        "cnn",
        *("--batch-size", "64"),
        *("--out", FRESH_FOLDER),
        *ON_THE_CPU,
    ]
    contenders = [
        Contender("flatout", flatout),
        Contender("PyTorch tuned", [PYTHON, "bench/torch_demo.py", *shared], TUNED_ALLOCATOR),
    ]
    return Case(f"cnn on Fashion-MNIST, epochs: {settings.epochs}", contenders, whole_run=True)


def mnist(settings: Settings) -> Case:
    """examples/mnist.toml from start to finish."""
    recipe = ["--config", "examples/mnist.toml", "--threads", str(settings.threads)]
    flatout = [settings.flatout, "train", MNIST, *recipe, "--out", FRESH_FOLDER, *ON_THE_CPU]
    peers = [
        Contender(
            f"PyTorch tuned, {count} thr.",
            [PYTHON, "bench/torch_mnist.py", MNIST, "--threads", str(count)],
            TUNED_ALLOCATOR,
        )
        for count in sorted({1, settings.threads})
    ]
    return Case(f"mlp on {MNIST}", [Contender("flatout", flatout), *peers], whole_run=True)


# By the case's name, the network and its steps at batch 1.
INFERENCE = {
    "resnet50": ("resnet50", 32),
    "resnet18": ("resnet18", 80),
    "alexnet": ("alexnet", 160),
    "googlenet": ("googlenet", 80),
    "vgg16": ("vgg16", 12),
    "mobilenet": ("mobilenet_v2", 240),
    "dinov2": (DINOV2, 32),
    "convnext": ("convnext_tiny", 32),
    "efficientnet": ("efficientnet_b0", 160),
    "mobilenetv3": (MOBILENET_V3, 800),
}

CASES: dict[str, Callable[[Settings], list[Case]]] = {
    "resnet50-train": lambda settings: [photo_training(settings, "resnet50", 2)],
    "resnet18-train": lambda settings: [photo_training(settings, "resnet18", 3)],
    "alexnet-train": lambda settings: [photo_training(settings, "alexnet", 3, batch=64)],
    "googlenet-train": lambda settings: [photo_training(settings, "googlenet", 3)],
    "vgg16-train": lambda settings: [photo_training(settings, "vgg16", 1, batch=8)],
    "mobilenet-train": lambda settings: [photo_training(settings, "mobilenet_v2", 3)],
    "dinov2-train": lambda settings: [photo_training(settings, DINOV2, 1, batch=16)],
    "convnext-train": lambda settings: [photo_training(settings, "convnext_tiny", 1, batch=16)],
    "efficientnet-train": lambda settings: [
        photo_training(settings, "efficientnet_b0", 4, batch=16)
    ],
    "mobilenetv3-train": lambda settings: [photo_training(settings, MOBILENET_V3, 16, batch=16)],
    "mlp-train": lambda settings: [mlp_training(settings)],
    **{
        f"{name}-infer": partial(inference, model=model, default_steps=steps)
        for name, (model, steps) in INFERENCE.items()
    },
    "resnet50-int8": lambda settings: [
        int8_inference(settings, 1, 200),
        int8_inference(settings, 16, 16),
    ],
    "predict": lambda settings: [one_prediction(settings)],
    "recompute": lambda settings: [recomputation(settings)],
    "without": lambda settings: [without(settings)],
    "demo": lambda settings: [demo(settings)],
    "mnist": lambda settings: [mnist(settings)],
}
