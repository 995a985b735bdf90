"""The reader of PyTorch checkpoints, on files that PyTorch writes."""

import argparse
import collections
import os
import pickle
import subprocess
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import BIN

FILE = Path("model.pth")
both_layouts = pytest.mark.parametrize("zipped", [True, False], ids=["zipped", "legacy"])


def save(thing, zipped=True, **options):
    torch.save(thing, FILE, _use_new_zipfile_serialization=zipped, **options)


def convert(status):
    done = subprocess.run(
        [BIN / "weights_probe", FILE, "out"], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == status, done.stderr
    return done.stderr


def assert_holds(expected):
    convert(0)
    found = safetensors.torch.load_file("out")
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        counter = tensor.dim() == 0 and not tensor.is_floating_point()
        wanted = tensor.detach().to(torch.int64 if counter else torch.float32)
        assert found[name].dtype == wanted.dtype, name
        assert torch.equal(found[name], wanted), name


def assert_refused(*phrases):
    message = convert(2)
    for phrase in (FILE.name, *phrases):
        assert phrase in message


def rezip(compression=zipfile.ZIP_STORED, change=lambda name, content: (name, content)):
    with zipfile.ZipFile(FILE) as archive:
        members = [change(name, archive.read(name)) for name in archive.namelist()]
    with zipfile.ZipFile(FILE, "w", compression) as archive:
        for name, content in members:
            archive.writestr(name, content)


@pytest.fixture
def network():
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4))
    layers(torch.randn(2, 3, 5, 5)).square().sum().backward()
    return layers


@both_layouts
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_state_dict(network, zipped, protocol):
    save(network.state_dict(), zipped, pickle_protocol=protocol)
    assert_holds(network.state_dict())


@both_layouts
def test_types_views_and_wrappers(zipped):
    torch.manual_seed(0)
    block = torch.randn(2, 3, 4, 5)
    tagged = torch.nn.Parameter(block[0].clone())
    tagged.note = "an attribute"
    annotated = block.clone()
    annotated.note = "an attribute"
    types = [
        "half",
        "bfloat16",
        "double",
        "long",
        "int",
        "short",
        "int8",
        "uint8",
        "uint16",
        "uint32",
        "bool",
    ]
    weights = {name: (block.abs() * 30).to(getattr(torch, name))[1, :, 1:].mT for name in types}
    weights |= {
        "whole": block,
        "tied": block,
        "channels_last": block.contiguous(memory_format=torch.channels_last),
        "permuted": block.permute(3, 0, 2, 1),
        "sliced": block[1:, ::2, 1:3, 2:],
        "rows": block[:, 1],
        "expanded": block[1, 2, :, 3:4].expand(2, 4, 6),
        "windows": block.flatten().unfold(0, 7, 3),
        "scalar": block[1, 1, 1, 1],
        "counter": torch.tensor([0, -(2**60) - 1])[1],
        "empty": torch.empty(0, 3),
        "long ü" * 50: torch.arange(70_000.0)[66_000:],
        "parameter": torch.nn.Parameter(block[1]),
        "tagged": tagged,
        "annotated": annotated,
    }
    save(weights, zipped)
    assert_holds(weights)


@both_layouts
def test_saved_from_cuda(network, zipped, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:1")
    save(network.state_dict(), zipped)
    assert b"cuda:1" in FILE.read_bytes()
    assert_holds(network.state_dict())


@both_layouts
@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("key", ["state_dict", "model", "model_state_dict", "net", "student"])
def test_training_checkpoint(network, zipped, protocol, key):
    optimizer = torch.optim.Adam(network.parameters())
    optimizer.step()
    loop = []
    loop.append(loop)
    checkpoint = {
        "best": torch.tensor(0.7),
        "optimizer": optimizer.state_dict(),
        "args": argparse.Namespace(rate=0.1, root=Path("data"), device=torch.device("cpu")),
        "numpy": (np.float64(0.5), np.arange(3), np.random.RandomState(0).get_state()),
        "python": [{1}, frozenset([2]), b"\xff", bytearray(2), 10**40, collections.deque([1])],
        "loop": loop,
        "criterion": torch.nn.CrossEntropyLoss(),
        "spectra": [torch.ones(2, dtype=torch.complex64)],
        key: network.state_dict(),
    }
    save(checkpoint, zipped, pickle_protocol=protocol)
    assert_holds(network.state_dict())


def test_choice_among_several_sets(network):
    ours, other = network.state_dict(), {"w": torch.ones(2)}
    for checkpoint in (
        {"rng": torch.get_rng_state(), "model_ema": other, "model": ours},
        {"ema": {"state_dict": other}, "model": {"state_dict": ours}},
        {"model": network, "state_dict": ours},
        {"best": ours, "model": ours, "state_dict": ours, "ema": other},
        {**ours, "epoch": 3, "1._extra_state": other},
        [ours, 3],
    ):
        save(checkpoint)
        assert_holds(ours)
    save({"teacher": other, "student": ours})
    assert_refused("ambiguous", 'checkpoint["teacher"], checkpoint["student"]')
    save({"model": other, "net": ours})
    assert_refused("ambiguous")
    save([other, ours])
    assert_refused("checkpoint[0], checkpoint[1]")


@both_layouts
def test_nothing_in_the_file_runs(network, zipped):
    marker = Path("marker").absolute()

    class MakesMarker:
        def __reduce__(self):
            return os.mkdir, (str(marker),)

    save({"extra": MakesMarker(), "model": network.state_dict()}, zipped)
    assert_holds(network.state_dict())
    assert not marker.exists()
    torch.load(FILE, weights_only=False)
    assert marker.exists()


def test_zipped_again(network, monkeypatch):
    save(network.state_dict())
    rezip(zipfile.ZIP_DEFLATED, lambda name, content: (f"outer/{name}", content))
    assert_holds(network.state_dict())
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    rezip(change=lambda name, content: (name.removeprefix("outer/model/"), content))
    assert b"PK\6\6" in FILE.read_bytes()
    assert_holds(network.state_dict())


def test_saved_without_checksums():
    weights = {"small": torch.ones(3), "large": torch.arange(70_000.0)}
    torch.serialization.set_crc32_options(False)
    try:
        save(weights)
    finally:
        torch.serialization.set_crc32_options(True)
    assert_holds(weights)


def test_damaged_zip(network):
    save(network.state_dict())
    whole = FILE.read_bytes()
    weight = network[0].weight.detach().numpy().tobytes()
    FILE.write_bytes(whole.replace(weight, weight[::-1]))
    assert_refused("data/0", "CRC")
    # The directory's entry for the member, where the size lies 22 bytes before the name.
    size_at = whole.rindex(b"model/data/0") - 22
    for size in (428, 50_000_000):
        FILE.write_bytes(whole[:size_at] + size.to_bytes(4, "little") + whole[size_at + 4 :])
        assert_refused("data/0", "fresh copy")
    FILE.write_bytes(whole[:-100])
    assert_refused("cut off", "fresh copy")
    for phrase, change in {
        "is missing": lambda name, content: (name.replace("data/0", "data/x"), content),
        "428 bytes instead of 432": lambda name, content: (
            name,
            content.replace(weight, weight[4:]),
        ),
        "byte order": lambda name, content: (name, content.replace(b"little", b"big")),
        "unpack it": lambda name, content: (name.replace("data.pkl", "photo.jpg"), content),
    }.items():
        FILE.write_bytes(whole)
        rezip(change=change)
        assert_refused(phrase)


def test_small_files_that_describe_huge_ones():
    save({"w": torch.zeros(1).expand(10**6, 10**6)})
    assert_refused("expanded tensors exceed")
    save(dict.fromkeys(map(str, range(1000)), torch.zeros(100_000)))
    assert_refused("expanded tensors exceed")
    save({"w": torch.zeros(1)})
    rezip(
        zipfile.ZIP_DEFLATED, lambda name, old: (name, bytes(70 << 20) if ".pkl" in name else old)
    )
    assert_refused("unpacked members exceed")


@pytest.mark.filterwarnings("ignore")
@both_layouts
def test_other_things_are_refused_by_name(network, zipped):
    ones = torch.ones(2, 2)
    for phrase, thing in [
        ("nn.Module", network),
        ("nn.Module", {"model": network, "rng": torch.get_rng_state()}),
        ("no dictionary of named tensors", ones),
        ("quantized", {"w": torch.quantize_per_tensor(ones, 0.1, 0, torch.qint8)}),
        ("sparse", {"w": ones.to_sparse()}),
        ("meta device", {"w": ones.to("meta")}),
        ("ComplexFloat", {"w": ones.to(torch.complex64)}),
        ("float8_e5m2", {"w": ones.to(torch.float8_e5m2)}),
        ("negated", {"w": torch._neg_view(ones)}),
    ]:
        save(thing, zipped)
        assert_refused(phrase)


def test_other_containers_are_refused_by_name(network):
    # The pinned PyTorch cannot trace. This member is how torch.load itself tells TorchScript.
    save(network.state_dict())
    with zipfile.ZipFile(FILE, "a") as archive:
        archive.writestr("model/constants.pkl", pickle.dumps(()))
    assert_refused("TorchScript", "torch.jit.load")
    FILE.write_bytes(pickle.dumps(network.state_dict()))
    assert_refused("Python pickle", "torch.save")
    with tarfile.open(FILE, "w", format=tarfile.PAX_FORMAT) as archive:
        archive.addfile(tarfile.TarInfo("sys_info"))
    assert_refused("tar archive", "save it again")
