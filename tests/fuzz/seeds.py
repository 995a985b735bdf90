"""Writes a few valid inputs for each fuzz target into the folder given."""

import gzip
import io
import json
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy
import pyarrow.parquet
import torch
from PIL import Image, PngImagePlugin

sys.path.append(str(Path(__file__).parents[1] / "python"))
import image_files  # noqa: E402

PICTURE = Image.effect_mandelbrot((37, 21), (-2, -1, 1, 1), 30).convert("RGB")


def saved(kind, mode="RGB", size=PICTURE.size, **options):
    content = io.BytesIO()
    PICTURE.resize(size).convert(mode).save(content, kind, **options)
    return content.getvalue()


def bmp():
    yield from (saved("bmp", mode, (5, 3)) for mode in ("1", "P", "RGB", "RGBA"))
    for bits, compression in ((8, 1), (4, 2), (16, 3)):
        header = struct.pack("<2sI4xIIiiHHI12xI4x", b"BM", 0, 66, 40, 4, 2, 1, bits, compression, 3)
        yield header + bytes(range(12)) + b"\2\1\0\3\1\2\1\0\0\0\0\2\1\0\0\1"


def exif():
    for endian in "<>":
        block = Image.Exif()
        block.endian = endian
        block.update({0x10F: "maker", 0x112: 6})
        yield block.tobytes()


def heif():
    yield from (path.read_bytes() for path in Path(__file__).parents[1].glob("fixtures/*.heic"))
    yield from (saved("avif", mode) for mode in ("L", "RGBA"))


def idx():
    labels = b"\0\0\x08\1\0\0\0\2\0\1"
    for images in (b"\0\0\x08\3" + b"\0\0\0\2" * 3 + bytes(8), b"\0\0\x08\4" + bytes(16)):
        yield from (
            bytes([len(labels)]) + labels + form for form in (images, gzip.compress(images))
        )


def jpeg():
    yield from (saved("jpeg", mode, optimize=True) for mode in ("L", "RGB", "CMYK"))
    yield saved("jpeg", subsampling=0, quality=98, restart_marker_blocks=2)
    yield saved("jpeg", progressive=True)
    yield (Path(__file__).parents[1] / "fixtures/missing-scans.jpg").read_bytes()


def manifest():
    text = 'title\npath,label,split\n"a,""b"".jpg",x,train\n007,y,val\n'
    yield from (text.encode(), text.replace(",", "\t").encode("utf-16"), b"a\\b.png 1\r\n")


def model_file():
    recipe = {"input_size": [1, 2, 2], "interpolation": "bicubic", "crop_pct": 1}
    recipe |= {"mean": [0], "std": [1], "crop_mode": "squash"}
    ours = {"version": 1, "network": "mlp", "preprocessing": recipe}
    ours |= {"class_ids": ["a", [255]], "class_names": ["a", "b"]}
    tensors = {
        "fc.weight": {"dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8]},
        "conv1.weight": {"dtype": "F16", "shape": [1, 1, 1, 2], "data_offsets": [8, 12]},
        "bn1.num_batches_tracked": {"dtype": "I64", "shape": [], "data_offsets": [12, 20]},
    }
    for metadata in ({}, {"__metadata__": {"flatout": json.dumps(ours)}}):
        yield json.dumps(metadata | tensors).encode() + bytes(21)


def netpbm():
    yield from (saved("ppm", mode, (9, 2)) for mode in ("1", "L", "RGB", "I", "F"))
    yield from (b"P1 2 2 0110", b"P2\n# note\n2 1 300\n7 300", b"P3 1 1 9 1 2 3")
    yield b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\nabcd"


def pack():
    yield from (path.read_bytes() for path in Path(__file__).parents[1].glob("fixtures/pack*"))


def png():
    texts = PngImagePlugin.PngInfo()
    texts.add_text("Raw profile type exif", f"\nexif\n40\n{next(exif()).hex()}\n", zip=True)
    texts.add_itxt("XML:com.adobe.xmp", 'tiff:Orientation="6"')
    yield from (saved("png", mode, (5, 3), pnginfo=texts) for mode in ("P", "LA", "RGBA", "I;16"))


def pth():
    block = torch.arange(12.0).reshape(2, 3, 2)
    weights = torch.nn.BatchNorm1d(1).state_dict()
    views = {"a": block.mT[1:], "b": torch.nn.Parameter(block.half()), "c": block.to(torch.uint16)}
    nested = {"model": views, "optimizer": {"param_groups": [0.1, {2}]}, "loss": torch.nn.ReLU()}
    # Without CRCs, a mutated member is still read.
    torch.serialization.set_crc32_options(False)
    for thing, protocol in ((weights, 2), (nested, 2), (nested, 5)):
        for zipped in (False, True):
            content = io.BytesIO()
            torch.save(
                thing, content, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped
            )
            yield content.getvalue()
    torch.serialization.set_crc32_options(True)
    stored, deflated = io.BytesIO(), io.BytesIO()
    torch.save(views, stored)
    with (
        zipfile.ZipFile(stored) as old,
        zipfile.ZipFile(deflated, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
    yield deflated.getvalue()


def tar():
    for layout in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        for names in (["a.b.png", "a.cls"], ["s/train/a/1.png", "s/" + "long" * 24 + "/b/2"]):
            content = io.BytesIO()
            with tarfile.open(fileobj=content, mode="w", format=layout) as archive:
                for name in names:
                    member = tarfile.TarInfo(name)
                    member.size = 4
                    archive.addfile(member, io.BytesIO(b"\x89PNG"))
                link = tarfile.TarInfo("link.png")
                link.type, link.linkname = tarfile.SYMTYPE, names[0]
                archive.addfile(link)
                end = archive.offset
            yield content.getvalue()[:end]


def tiff():
    yield from (saved("tiff", mode, (9, 5)) for mode in ("1", "P", "RGBA", "CMYK", "I", "F"))
    yield from (saved("tiff", compression=name) for name in ("tiff_lzw", "jpeg", "packbits"))
    bands = numpy.arange(18 * 17 * 5).reshape(18, 17, 5)
    yield image_files.tiff(bands.astype("u2"), extra=[0, 0, 0, 2], tile=16, planar=True)
    yield image_files.tiff(*bands.astype("f2")[:3], tags={270: b"ImageJ=1\0"}, order=">")


def cifar():
    pixels = bytes(range(256)) * 12
    yield b"\x08ant\nbee\n" + b"\0" + pixels + b"\1" + pixels
    yield b"\0" + b"\0\1" + pixels


def label_table():
    yield b"\0id,label,split\n1,x,train\n7,y,val\n2,x,train\n"
    yield b"\1image;x;y\ntrain/a/1.jpg;1;0\ntrain/b/2.jpg;0;1\n"
    yield b'\2{"file_name": "train/a/1.jpg", "label": 0}\n{"file_name": "2.jpg", "label": 1}\n'


def pixel_table():
    titles = ",".join(f"pixel{index}" for index in range(64))
    yield (f"label,{titles}\n" + "".join(f"{k}{',9' * 64}\n" for k in range(3))).encode()
    yield ("emotion,pixels,Usage\n" + "".join(f"{k},{'7 ' * 64},Training\n" for k in "01")).encode()


def parquet():
    image = {"bytes": saved("png", size=(2, 2)), "path": "a.png"}
    table = pyarrow.Table.from_pylist([{"image": image, "label": label} for label in range(3)])
    content = io.BytesIO()
    pyarrow.parquet.write_table(table, content, compression="none", row_group_size=2)
    yield content.getvalue()


def zip_file():
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name in ("train/a/1.png", "train/b/1.png", "test/a/2.png"):
                archive.writestr(zipfile.ZipInfo(name), saved("png", size=(2, 2)), method)
        yield content.getvalue()


for source in Path(__file__).parent.glob("*.cpp"):
    target = zip_file if source.stem == "zip" else globals()[source.stem]
    folder = Path(sys.argv[1], source.stem)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target()):
        (folder / f"seed-{number}").write_bytes(seed)
