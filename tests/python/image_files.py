"""Small image files of kinds that Pillow does not write."""

import struct
import zlib

import numpy as np
from PIL import Image, ImageDraw

GREY, RGB, PALETTE = 1, 2, 3
UNNAMED, PREMULTIPLIED, ALPHA = 0, 1, 2


def shape(kind, random, side=32):
    """1 within a disc (0), a lying bar (1) or a standing bar (2) at some place, and 0 around it."""
    mask = Image.new("L", (side, side))
    x, y = random.integers(side // 3, 2 * side // 3, 2)
    w, h = [(side // 5,) * 2, (side // 3, side // 16), (side // 16, side // 3)][kind]
    ImageDraw.Draw(mask).ellipse([x - w, y - h, x + w, y + h], fill=1)
    return np.array(mask, float)


def _blocks(planes, tile, rows):
    height, width = planes[0].shape[:2]
    for plane in planes:
        if not tile:
            yield from (plane[top : top + rows] for top in range(0, height, rows))
            continue
        padded = np.pad(plane, ((0, -height % tile), (0, -width % tile), (0, 0)))
        for top in range(0, height, tile):
            yield from (padded[top : top + tile, at : at + tile] for at in range(0, width, tile))


def tiff(*pages, photometric=GREY, extra=(), tile=0, planar=False, order="<", tags=None):
    """Deflated pages of [height, width] or [height, width, bands], in strips of 5 rows or tiles."""
    file = bytearray((b"II*\0" if order == "<" else b"MM\0*") + bytes(4))
    link = 4

    def append(content):
        file.extend(bytes(len(file) % 2) + content)
        return len(file) - len(content)

    for page in pages:
        page = np.atleast_3d(page)
        height, width, bands = page.shape
        planes = np.split(page, bands, 2) if planar else [page]
        stored = page.dtype.newbyteorder(order)
        blocks = [zlib.compress(part.astype(stored).tobytes()) for part in _blocks(planes, tile, 5)]
        places, sizes = [append(block) for block in blocks], [len(block) for block in blocks]
        shorts = {258: [8 * page.itemsize] * bands, 259: [8], 262: [photometric], 277: [bands]}
        shorts |= {284: [1 + planar], 338: extra, 339: ["uif".index(page.dtype.kind) + 1] * bands}
        longs = {256: [width], 257: [height]}
        if tile:
            longs |= {322: [tile], 323: [tile], 324: places, 325: sizes}
        else:
            longs |= {273: places, 278: [5], 279: sizes}
        entries = []
        for tag, values in sorted((shorts | longs | (tags or {})).items()):
            if isinstance(values, bytes):
                kind, packed = 2 if tag == 270 else 1, values
            else:
                kind, letter = (4, "I") if tag in longs else (3, "H")
                packed = struct.pack(f"{order}{len(values)}{letter}", *values)
            if len(packed) > 4:
                packed = struct.pack(order + "I", append(packed))
            if packed:
                entries.append(struct.pack(order + "HHI4s", tag, kind, len(values), packed))
        directory = append(struct.pack(order + "H", len(entries)) + b"".join(entries) + bytes(4))
        file[link : link + 4] = struct.pack(order + "I", directory)
        link = len(file) - 4
    return bytes(file)


def write_classes(folder, draw, suffix, count=20, names=("ant", "bee", "cow"), **options):
    """draw(class index, random) gives a file's bytes or an array."""
    random = np.random.default_rng(0)
    for kind, name in enumerate(names):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            path, content = folder / name / f"{number}.{suffix}", draw(kind, random)
            if isinstance(content, bytes):
                path.write_bytes(content)
            else:
                Image.fromarray(content).save(path, **options)
    return folder
