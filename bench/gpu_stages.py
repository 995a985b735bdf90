"""The stages of scripts/gpu-check, the most informative first."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass
class Stage:
    name: str
    purpose: str
    seconds: float  # its deadline
    command: list[str]
    own: bool = True  # whether it runs flatout
    setup: list[str] | None = None  # a command that must have run once before
    skipped: str = ""  # why it cannot run here


def list_stages(flatout: str, python: str, device: str, photos: Path) -> list[Stage]:
    """With the device "cpu", the same commands do far less work."""
    real = device == "cuda"
    batch, side = ("256", "224") if real else ("4", "32")
    shape = ["--device", device, "--batch-size", batch, "--img-size", side]
    write_photos = [python, str(HERE / "gpu_photos.py"), str(photos), str(8 * int(batch))]
    selftest = [flatout, "selftest", "--json", "--device", device]
    sanitizer = shutil.which("compute-sanitizer")

    def bench(*flags: str, model: str = "resnet50" if real else "cnn") -> list[str]:
        steps = [] if real else ["--steps", "2"]
        return [flatout, "bench", "--json", "--model", model, *shape, *steps, *flags]

    def whole_selftest(precision: str) -> Stage:
        command = [*selftest, "--precision", precision, *([] if real else ["--quick"])]
        return Stage(f"selftest-{precision}", f"every case in {precision}", 60, command)

    def pytorch(mode: str, seconds: float) -> Stage:
        return Stage(
            f"pytorch-{mode}",
            f"PyTorch, {mode}: training, training from JPEGs, and inference",
            seconds,
            [python, str(HERE / "torch_gpu.py"), str(photos), "--mode", mode, *shape],
            own=False,
            setup=write_photos,
            skipped="" if real or mode == "eager" else "a rehearsal does not compile",
        )

    def on_cores(name: str, threads: int) -> Stage:
        cores = len(os.sched_getaffinity(0))
        work = ["resnet50", "--batch-size", "32"] if real else ["mlp", "--batch-size", "4"]
        flags = ["--device", "cpu", "--threads", str(threads), "--steps", "2"]
        return Stage(
            f"cpu-{name}",
            f"training on the CPU, with {name} of its cores",
            60,
            [flatout, "bench", "--json", "--model", *work, *flags],
            skipped="" if threads <= cores else f"there are only {cores} cores",
        )

    # The epochs of a set too large to cache are what is meant.
    uncached = ["--data", str(photos), "--cache", "off", "--gpu-cache", "off"]
    return [
        Stage(
            "machine",
            "the card, the driver and the libraries' versions",
            15,
            [python, str(HERE / "gpu_machine.py")],
            own=False,
        ),
        Stage("selftest", "a few cases of each op in every precision", 45, [*selftest, "--quick"]),
        Stage("train", "ResNet-50 on resident input, and each op's time", 75, bench("--per-op")),
        whole_selftest("bf16"),
        Stage(
            "files",
            "ResNet-50 from JPEG files",
            60,
            bench(*uncached, "--augment", "imagenet"),
            setup=write_photos,
        ),
        pytorch("compiled", 200),
        pytorch("eager", 60),
        Stage("infer", "ResNet-50's inference", 45, bench("--mode", "infer", "--per-op")),
        Stage(
            "sanitizer",
            "the short self-test under compute-sanitizer",
            75,
            [f"{sanitizer}", "--error-exitcode", "1", *selftest, "--quick", "--precision", "fp16"],
            skipped="" if real and sanitizer else "it needs a card and compute-sanitizer",
        ),
        *map(whole_selftest, ("fp16", "tf32", "fp32")),
        Stage("train-fp32", "ResNet-50 in strict fp32", 60, bench("--precision", "fp32")),
        Stage(
            "depthwise",
            "MobileNetV2, whose engines cuDNN compiles",
            120,
            bench("--per-op", model="mobilenet_v2"),
        ),
        Stage(
            "transformer",
            "ViT-S, with attention and layer norm",
            60,
            bench("--per-op", model=f"vit_{'small' if real else 'tiny'}_patch16_224"),
        ),
        on_cores("all", 0),
        on_cores("4", 4),
        on_cores("1", 1),
    ]
