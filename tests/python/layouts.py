"""Makes small data sets, and shows how flatout reads them by packing them and parsing the pack."""

import io
import shlex
import shutil
import struct
from pathlib import Path
from typing import NamedTuple

from conftest import run_flatout
from PIL import Image

NAMES = ["ant", "bee", "cow"]


class Sample(NamedTuple):
    label: str
    group: int
    content: bytes


def png(seed):
    """A picture that no other seed gives."""
    content = io.BytesIO()
    pixels = str(seed).encode().ljust(192, b".")
    Image.frombytes("RGB", (8, 8), pixels).save(content, "png")
    return content.getvalue()


def write(files, root="d"):
    """Takes names, each of which becomes a picture, or names with their contents."""
    for name in files:
        content = files[name] if isinstance(files, dict) else png(name)
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def images(form, count=6, labels=NAMES):
    """Writes pictures named by a form with {i}, {k} and {label}; gives their labels by name."""
    named = {form.format(i=i, k=i % 3, label=labels[i % 3]): labels[i % 3] for i in range(count)}
    write(list(named))
    return named


def table(name, header, rows):
    write({name: "".join(f"{row}\n" for row in [header, *rows] if row is not None)})


def stem(name):
    return Path(name).stem


def one_hot(label, form="{}"):
    return ",".join(form.format(int(label == name)) for name in NAMES)


class Fields:
    def __init__(self, data):
        self.stream = io.BytesIO(data)

    def number(self):
        return int.from_bytes(self.stream.read(8), "little")

    def text(self):
        return self.stream.read(self.number())


def samples(data="d", *flags):
    """Each part's samples by their names within the data, and what was said about them."""
    said = run_flatout("data", "pack", data, "--out", "seen.pack", *flags).stderr
    pack = Path("seen.pack").read_bytes()
    index = Fields(pack[int.from_bytes(pack[-16:-8], "little") :])
    index.number()
    classes = [index.text().decode() for _ in range(index.number())]
    parts = {}
    for part in ("train", "val", "test"):
        entries, names, groups, _ = (index.text() for _ in range(4))
        for row, (start, _, size, label, _, _) in enumerate(struct.iter_unpack("<QQ4I", entries)):
            name = names.split(b"\0")[row].decode()
            name = name.removeprefix("d.zip/").removeprefix("d.tar/").removeprefix("d/")
            group = int.from_bytes(groups[8 * row :][:8], "little")
            assert name not in parts.setdefault(part, {})
            parts[part][name] = Sample(classes[label], group, pack[start : start + size])
    return parts, said


def read(data="d", *flags):
    """Each part's labels by the samples' names."""
    parts, _ = samples(data, *flags)
    return {part: {name: found[name].label for name in found} for part, found in parts.items()}


def read_both_ways(*flags):
    """The same for the folder d, having checked that a zip of it gives the same samples."""
    shutil.make_archive("d", "zip", "d")
    from_folder, from_zip = (samples(data, *flags)[0] for data in ("d", "d.zip"))
    assert from_zip == from_folder
    assert [list(part) for part in from_zip.values()] == [list(p) for p in from_folder.values()]
    return {part: {n: found[n].label for n in found} for part, found in from_folder.items()}


def refusal(data="d", *flags):
    said = run_flatout("data", "check", data, *flags, status=2).stderr
    return said[said.index("error") :]


def advice(message, start):
    """The flag that a refusal gives from `start` on, with its value, as a shell would pass them."""
    return [
        word.rstrip(",;")
        for word in shlex.split(message[message.rindex(start) :].splitlines()[0])[:2]
    ]
