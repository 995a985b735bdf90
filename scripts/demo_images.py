"""Usage: demo_images.py DATA CLASSES OUT

Saves the first test images of an IDX data set as PNG files named after their true class. It uses
the standard library alone, so that the demo installs no Python packages.
"""

import gzip
import struct
import sys
import zlib
from pathlib import Path

COUNT = 6


def grey_png(rows: list[bytes]) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", len(rows[0]), len(rows), 8, 0, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def main() -> None:
    data, classes, out = map(Path, sys.argv[1:])
    names = classes.read_text().splitlines()
    labels = gzip.decompress((data / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
    out.mkdir(exist_ok=True)
    with gzip.open(data / "t10k-images-idx3-ubyte.gz") as images:
        height, width = struct.unpack(">8xII", images.read(16))
        for index, label in enumerate(labels[:COUNT]):
            rows = [images.read(width) for _ in range(height)]
            (out / f"{index}-{names[label]}.png").write_bytes(grey_png(rows))


if __name__ == "__main__":
    main()
