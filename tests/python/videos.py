"""Makes small videos and folders of frames."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

CODECS = {".mp4": "libx264", ".mov": "libx264", ".mkv": "libx264", ".avi": "mpeg4"}
CODECS[".webm"] = "libvpx-vp9"


def write_video(path, frames, times=None, codec=None, rotation=0, container=None, **options):
    """`times` are in hundredths of a second; by default there are 25 frames a second."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=container or {}) as file:
        stream = file.add_stream(codec or CODECS[path.suffix], rate=25, options=options)
        unit = stream.codec_context.time_base = Fraction(1, 25 if times is None else 100)
        if rotation:
            stream.set_display_rotation(rotation)
        for place, pixels in enumerate(frames):
            if place == 0:
                stream.height, stream.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = place if times is None else times[place], unit
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def write_frames(folder, frames):
    Path(folder).mkdir(parents=True)
    for place, pixels in enumerate(frames):
        Image.fromarray(pixels).save(Path(folder, f"frame{place}.png"))


def counting(count):
    """Frames that show their own numbers, as eight bars."""
    bits = np.unpackbits(np.arange(count, dtype=np.uint8)[:, None], axis=1)
    rows = np.repeat(40 + 170 * bits, 8, axis=1)
    return list(np.broadcast_to(rows[:, None, :, None], (count, 32, 64, 3)).copy())


def numbers_in(clip):
    return np.packbits(clip[:, 16, 4::8, 1] > 128, axis=1)[:, 0].tolist()


def moving_square(random, side=32, count=8):
    """To the right, on a background of its own."""
    frames = np.empty((count, side, side, 3), np.uint8)
    frames[:] = random.integers(0, 90, 3)
    top, size, colour = random.integers(0, side // 2), side // 4, random.integers(150, 256, 3)
    for place, frame in enumerate(frames):
        left = place * (side - size) // (count - 1)
        frame[top : top + size, left : left + size] = colour
    return list(frames)


def make_moves(folder, count=12, write=write_video, suffix=".mp4"):
    """Two classes of clips that have the same frames, in opposite orders."""
    random = np.random.default_rng(0)
    for number in range(count):
        frames = moving_square(random)
        write(Path(folder, "right", f"{number}{suffix}"), frames)
        write(Path(folder, "left", f"{number}{suffix}"), frames[::-1])
    return folder
