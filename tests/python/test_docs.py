"""Runs the commands and code samples of the README and the manual, at small size."""

import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from conftest import BIN, MPIRUN, ROOT, emulated_gpu, make_classes, run_flatout
from PIL import Image
from videos import counting, write_video

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These build, install or measure, which takes far longer than the tests.
SLOW = re.compile(r"scripts/|bench/|\.peers/|FLATOUT_SCREENSHOTS|cmake|ninja|sudo|pip|conda|export")
IN_STAGES = ("--effort", "--folds", "runs/photos-dinov2", "tags.csv", "actions")
SMALL = {
    "train": {"--epochs": "1", "--img-size": "32", "--batch-size": "8"},
    "doctor": {"--img-size": "32", "--batch-size": "8"},
    "bench": {"--img-size": "64", "--steps": "1", "--rounds": "1"},
    "quantize": {"--calibration-images": "4"},
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=[page.stem for page in pages])


@pytest.fixture
def photos(tmp_path):
    names = ("daisy", "dandelion", "rose", "sunflower", "tulip")
    folder = make_classes(tmp_path / "photos", names, count=5, size=(72, 80))
    for copy in ("more-photos", "new-photos", "some-folder", "moved/photos"):
        shutil.copytree(folder, copy)
    rows = [f"{path},{path.parent.name},{path.stem}\n" for path in folder.glob("*/*")]
    Path("scans.csv").write_text("path,label,patient\n" + "".join(rows))
    tags = [
        f'{path},"{names[at % 5]};{names[at % 3]}"\n' for at, path in enumerate(folder.glob("*/*"))
    ]
    Path("tags.csv").write_text("file,labels\n" + "".join(tags))
    for name, order in (("jump", 1), ("wave", -1)):
        for number in range(5):
            write_video(f"clips/{name}/{number}.mp4", counting(9 + number)[::order])
    write_video("long.mp4", counting(150))
    for name in ("rose.jpg", "cat.jpg", "photo.jpg"):
        Image.open(folder / "rose" / "0.png").save(name)
    return folder


def make_run():
    small = [word for pair in SMALL["train"].items() for word in pair]
    run_flatout("train", "photos", "--model", "resnet18", *small, "--out", "runs/photos-resnet18")


def arguments_of(line):
    line = line.replace("vit_base", "vit_small")
    line = line.replace("doctor photos --model resnet50", "doctor photos --model cnn")
    words = shlex.split(line, comments=True)
    words = words[[Path(word).name for word in words].index("flatout") + 1 :]
    if "--compare" in words:
        shutil.copytree("study", "other-machine")
    if "runs/photos-resnet18" in line and not Path("runs/photos-resnet18").exists():
        make_run()
    if "runs/photos-dinov2" in line and not Path("runs/photos-dinov2").exists():
        run_flatout("train", "photos", "--img-size", 28, "--out", "runs/photos-dinov2")
    small = {} if {"--resume", "--compare"} & {*words} else dict(SMALL.get(words[0], {}))
    # Flags for gradient steps would make it a plain run.
    in_stages = len(words) == 2 or {*IN_STAGES} & {*words}
    if small and words[0] == "train" and in_stages:
        small = {"--img-size": "28"} | ({"--epochs": "1"} if "--epochs" in words else {})
    if "audit" in words:
        small = {"--img-size": "28"}
    if "cuda" in line and words[0] == "train":
        small |= {"--model": "mlp"}
    for flag, value in small.items():
        if flag in words:
            words[words.index(flag) + 1] = value
        else:
            words += [flag, value]
    return words


class Terminal:
    """Runs a page's lines in turn. A server stays until the next one, and takes any free port."""

    def __init__(self, stack):
        self.stack = stack
        self.port = None

    def run(self, line):
        if line.startswith("flatout serve"):
            self.serve(arguments_of(line))
        elif line.startswith("curl"):
            line = re.sub(r"\w+:8000", f"127.0.0.1:{self.port}", line)
            answer = subprocess.check_output(f"{line} -sS --noproxy '*'", shell=True)
            assert len(json.loads(answer)["predictions"]) == 1
        elif line.startswith("mpirun"):
            words = arguments_of(line.replace("/shared/", ""))
            hosts = re.sub(r"\w+:\d+,\w+:\d+", "localhost:2", line).split()[1:3]
            command = [*MPIRUN, *hosts, BIN / "flatout", *words, "--model", "mlp", "--json"]
            assert json.loads(subprocess.check_output(command))["steps"] > 0
        elif line.startswith("tensorboard"):
            make_run()
            command = [sys.executable, "-m", "tensorboard.main", *line.split()[1:], "--inspect"]
            assert "train/loss" in subprocess.check_output(command, text=True)
        else:
            run_flatout(*arguments_of(line), env=emulated_gpu() if "cuda" in line else os.environ)

    def serve(self, words):
        self.stack.close()
        Path("token.txt").write_text(secrets.token_hex() + "\n")
        command = [BIN / "flatout", *words, "--port", "0"]
        server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.stack.enter_context(server)
        self.stack.callback(server.terminate)
        ready = next(line for line in server.stderr if line.startswith("Serving"))
        self.port = int(ready.rpartition(":")[2])


def lines_of(page):
    return [line.split("  #")[0].strip() for line in "".join(blocks(page, "sh")).splitlines()]


@pages_with("sh")
def test_commands(page, photos):
    with ExitStack() as stack:
        terminal = Terminal(stack)
        for line in lines_of(page):
            if not SLOW.match(line):
                terminal.run(line)


def test_the_check_of_packages_runs_the_lines_that_install():
    script = (ROOT / "scripts/check-packages").read_text()
    starts = [shlex.split(words)[0] for words in re.findall(r"\$\(documented ([^)]+)\)", script)]
    lines = lines_of(ROOT / "docs/start/install.md")
    assert all(any(re.match(start.replace("+", "[+]"), line) for line in lines) for start in starts)
    left = [line for line in lines if not re.match("|".join(starts).replace("+", "[+]"), line)]
    # The script needs the first one's files, and makes conda's environment in a folder of its own.
    assert [line.split()[0] for line in left] == ["flatout", "scripts/package", "conda", "conda"]


def test_the_scripts_for_developers_exist_and_know_their_flags():
    for line in {line for page in PAGES for line in lines_of(page)}:
        for script, rest in re.findall(r"(?<!\S)((?:scripts|bench)/\S+)([^&]*)", line):
            source = (ROOT / script).read_text()
            if script == "bench/compare":
                source = subprocess.check_output([ROOT / script, "--help"], text=True)
            assert all(flag in source for flag in re.findall(r"--[\w-]+", rest)), line


@pages_with("python")
def test_python(page, photos):
    if "runs/" in "".join(blocks(page, "python")):
        make_run()
        run_flatout("export", "runs/photos-resnet18", "--out", "photos.onnx")
    if "photos-dinov2.onnx" in "".join(blocks(page, "python")):
        run_flatout(*arguments_of("flatout export runs/photos-dinov2 --preprocess"))
    names = {}
    for code in blocks(page, "python"):
        exec(re.sub(r"img_size=\d+", "img_size=32", code), names)


@pages_with("cpp")
def test_cpp(page, photos):
    lines = (
        "".join(blocks(page, "cpp")).replace(".epochs", '.img_size = "32", .epochs').splitlines()
    )
    top = [line for line in lines if line.startswith("#")]
    body = [line for line in lines if line not in top]
    Path("main.cpp").write_text("\n".join([*top, "int main() {", *body, "}"]))
    library = BIN.parent / "lib"
    flags = [f"-I{ROOT}/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lflatout"]
    subprocess.run(["c++", "-std=c++20", "main.cpp", *flags], check=True)
    subprocess.run(["./a.out"], check=True)


@pages_with("toml")
def test_toml(page, photos):
    for text in blocks(page, "toml"):
        Path("sample.toml").write_text(text)
        flag = "--model" if "[[layer]]" in text else "--config"
        run_flatout("train", "photos", flag, "sample.toml", "--epochs", 1, "--img-size", 32)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_sample_escapes(page):
    languages = re.findall(r"^```(.*)", page.read_text(), re.MULTILINE)[::2]
    assert {*languages} <= {"sh", "python", "cpp", "toml", "csv", "text"}
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_the_page_of_flags_is_the_programs_help():
    script = [sys.executable, ROOT / "scripts/flag_reference.py", BIN / "flatout"]
    page = (ROOT / "docs/reference/flags.md").read_text()
    assert "`--weight-decay X`" in page
    assert page == subprocess.check_output(script, text=True), "run scripts/manual"


def test_the_manual_builds_as_a_site(tmp_path):
    build = ["mkdocs", "build", "--config-file", ROOT / "mkdocs.yml", "--site-dir", tmp_path]
    subprocess.run([sys.executable, "-m", *build], check=True)
    assert "<table>" in (tmp_path / "reference/flags.html").read_text()
