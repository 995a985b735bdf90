"""Which frames come out of videos and folders of frames, and what becomes of bad ones."""

import shutil
import socket
from pathlib import Path

import av
import flatout
import numpy as np
import pytest
from conftest import flatout_json, make_classes, run_flatout
from PIL import Image
from videos import counting, make_moves, numbers_in, write_frames, write_video


def as_two_classes(clip):
    for name in "ab":
        Path("d", name).mkdir(parents=True)
        (shutil.copytree if clip.is_dir() else shutil.copy)(clip, Path("d", name, clip.name))
    return "d"


def load(clip, frames, size="32x64", **options):
    data = as_two_classes(Path(clip))
    loader = flatout.Loader(
        data, 1, img_size=size, train=False, fit="squash", frames=frames, strict=True, **options
    )
    pixels, _ = next(iter(loader))
    shutil.rmtree(data)
    return pixels[0]


def middles(count, frames):
    return [(2 * place + 1) * count // (2 * frames) for place in range(frames)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("v.mp4", {}),
        ("v.mp4", {"g": "12", "x264-params": "open-gop=1:scenecut=0:b-adapt=0"}),
        ("v.mp4", {"container": {"movflags": "frag_keyframe+empty_moov"}, "g": "20"}),
        ("v.mp4", {"codec": "libx265", "x265-params": "keyint=15:log-level=none"}),
        ("v.mov", {"g": "1"}),
        ("v.mkv", {"g": "12", "x264-params": "scenecut=0:b-adapt=0"}),
        ("v.webm", {"g": "30"}),
        ("v.webm", {"container": {"live": "1"}}),
        ("v.avi", {"b": "2M"}),
        ("v.avi", {"codec": "libx264", "g": "25"}),
    ],
)
@pytest.mark.parametrize("frames", [3, 16])
def test_frames_are_spread_evenly_in_every_container(name, options, frames):
    video = write_video(name, counting(200), **options)
    assert numbers_in(load(video, frames)) == middles(200, frames)


def test_frames_are_those_of_pyav_resized_by_pillow():
    random = np.random.default_rng(0)
    smooth = Image.fromarray(random.integers(0, 256, (6, 30, 3), np.uint8)).resize((480, 96))
    video = write_video("v.mp4", [np.asarray(smooth)[:, at : at + 128] for at in range(60)])
    with av.open(str(video)) as file:
        decoded = [frame.to_image() for frame in file.decode(video=0)]
    wanted = np.stack([decoded[at].resize((64, 32), Image.BILINEAR) for at in middles(60, 8)])
    for decode, most in (("exact", 1), ("fast", 3)):
        assert np.abs(load(video, 8, decode=decode) - wanted.astype(int)).mean() < most


def test_a_short_clip_repeats_frames_and_a_variable_rate_goes_by_time():
    assert numbers_in(load(write_video("short.mp4", counting(3)), 6)) == [0, 0, 1, 1, 2, 2]
    assert numbers_in(load(write_video("one.mkv", counting(1)), 2)) == [0, 0]
    times = [*range(0, 100, 4), *range(400, 500, 4)]
    assert numbers_in(load(write_video("paused.mkv", counting(50), times), 5)) == [
        *(12, 24, 24, 24, 37)
    ]


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_video_is_upright(turns):
    upright = counting(8)
    for frame in upright:
        frame[:6] = 255
    stored = [np.ascontiguousarray(np.rot90(frame, -turns)) for frame in upright]
    clip = load(write_video("v.mp4", stored, rotation=90 * turns), 8)
    assert numbers_in(clip) == list(range(8))
    assert clip[:, :4].min() > 220


def test_a_folder_of_frames_goes_by_their_numbers_also_in_a_table_or_a_zip():
    write_frames("clip", counting(24))
    assert numbers_in(load("clip", 4)) == middles(24, 4)
    make_moves("d", 3, write_frames, "")
    rows = [f"{clip},{clip.parent.name}\n" for clip in Path("d").glob("*/*")]
    Path("t.csv").write_text("clip,label\n" + "".join(rows))
    shutil.make_archive("videos", "zip", make_moves("v", 3))
    for data in ("d", "t.csv", shutil.make_archive("frames", "zip", "d"), "videos.zip"):
        assert flatout_json("data", "check", data, "--frames", 4)["samples"] == 6
    assert flatout_json("data", "check", "d")["samples"] == 48
    said = run_flatout("data", "check", make_classes(Path("stills")), "--frames", 4, status=2)
    assert "folder of their own" in said.stderr


@pytest.mark.parametrize("cache", ["off", "auto"])
def test_one_crop_and_flip_serve_all_the_frames(cache):
    still = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    write_frames("clip", [still] * 4)
    options = {"frames": 4, "cache": cache, "color_jitter": 0.3, "erase": 1, "augment": "crop"}
    loader = flatout.Loader(as_two_classes(Path("clip")), 2, img_size=24, **options)
    clips = [clip for _ in range(2) for pixels, _ in loader for clip in pixels]
    assert all((clip == clip[0]).all() for clip in clips)
    assert len({clip.tobytes() for clip in clips}) == 4


def test_bad_videos_are_skipped_with_their_cause():
    make_moves("d", 2)
    causes = {"empty.mp4": "empty", "text.avi": "not MP4", "sound.mkv": "no video"}
    Path("d/left/empty.mp4").touch()
    Path("d/left/text.avi").write_text("no video\n" * 99)
    with av.open("d/left/sound.mkv", "w") as file:
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
        sound.sample_rate = 8000
        file.mux(file.add_stream("pcm_s16le", 8000, layout="mono").encode(sound))
    for name in ("cut.mp4", "cut.avi", "cut.mkv", "cut.webm", "indexed.mp4"):
        flags = {"movflags": "faststart"} if name == "indexed.mp4" else {}
        video = write_video(f"d/left/{name}", counting(200), container=flags)
        video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
        causes[name] = "cut off"
    found = flatout_json("data", "check", "d")
    assert found["samples"] == 4
    reasons = {Path(file["path"]).name: file["reason"] for file in found["skipped"]}
    assert reasons.keys() == causes.keys()
    assert all(cause in reasons[name] for name, cause in causes.items()), reasons


def test_a_playlist_opens_no_other_file_and_no_connection():
    make_moves("d", 2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n"
        Path("d/left/list.mp4").write_text(playlist)
        Path("d/left/join.avi").write_text("ffconcat version 1.0\nfile 0.mp4\n")
        skipped = flatout_json("data", "check", "d")["skipped"]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert ["not MP4" in file["reason"] for file in skipped] == [True, True]


def test_a_stray_video_leaves_photos_alone_and_a_thumbnail_videos(data):
    write_video(data / "red" / "0.mov", counting(4))
    found = flatout_json("data", "check", data)
    assert found["samples"] == 60
    assert "video among images" in found["ignored"][0]["reason"]
    make_moves("d", 2)
    shutil.copy(data / "red" / "0.png", "d/left/0.png")
    found = flatout_json("data", "check", "d")
    assert (found["samples"], found["conflicts"]) == (4, [])
    assert "image among videos" in found["ignored"][0]["reason"]
    assert "holds clips" in run_flatout("data", "pack", "d", "--out", "p", status=2).stderr
