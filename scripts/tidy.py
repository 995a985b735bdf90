"""Usage: tidy.py CACHE FILE...

Runs clang-tidy from the checkout's root, skipping what has passed before. A pass is keyed by
content alone, so every checkout and build folder shares it.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

INCLUDE_FOLDERS = ("include", "src", "tests")
FLAGS = (
    "-std=c++20",
    *(f"-I{folder}" for folder in INCLUDE_FOLDERS),
    # The compiler reports its own warnings in the build.
    "-w",
    # One SIMD target shows all of a file's code; the others would repeat it.
    "-DHWY_COMPILE_ONLY_STATIC",
    # Leaves the libraries' unused templates unparsed, which saves a third of the time.
    "-fdelayed-template-parsing",
)


def compile_commands() -> dict[Path, list[str]]:
    databases = sorted(Path().glob("build*/compile_commands.json"), key=os.path.getmtime)
    return {
        Path(os.path.relpath(os.path.realpath(entry["file"]))): shlex.split(entry["command"])
        for database in databases
        for entry in json.loads(database.read_text())
    }


def project_flags(words: list[str]) -> list[str]:
    """A command's -DFLATOUT_... flags, the optional libraries' folders, and the emulator."""
    flags = [word for word in words if word.startswith("-DFLATOUT_") or "MPICXX" in word]
    for option, value in zip(words, words[1:], strict=False):
        if option in ("-isystem", "-include") and re.search(
            "arrow|cuda|mpi|nanobind|python", value
        ):
            flags += [option, value]
    return flags


def units_of_sources(compiled: Iterable[Path]) -> dict[Path, Path]:
    """The file through which each source is compiled: its folder's unity file, or itself."""
    units = {}
    for unit in compiled:
        united = unit.parent.name == "unity" and unit.exists()
        for source in re.findall('"(.+)"', unit.read_text()) if united else [unit]:
            units[Path(source)] = unit
    return units


@cache
def direct_includes(file: Path) -> list[Path]:
    found = []
    for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', file.read_text(), re.MULTILINE):
        candidates = [Path(folder, name) for folder in (str(file.parent), *INCLUDE_FOLDERS)]
        found += [Path(os.path.normpath(path)) for path in candidates if path.is_file()][:1]
    return found


def with_includes(source: Path) -> set[Path]:
    seen, waiting = set(), [source]
    while waiting:
        file = waiting.pop()
        if file not in seen:
            seen.add(file)
            waiting += direct_includes(file)
    return seen


def sources_covering(files: list[Path]) -> list[Path]:
    """A header is checked through a source that includes it, as some cannot stand alone."""
    sources = [file for file in files if file.suffix in (".cpp", ".cu")]
    others = sorted(path for top in ("src", "tests", "bench") for path in Path(top).rglob("*.cpp"))
    covered = {file for source in sources for file in with_includes(source)}
    for header in files:
        if header not in covered:
            users = [source for source in others if header in with_includes(source)]
            sibling = header.with_suffix(".cpp")
            sources.append(sibling if sibling in users else next(iter(users), header))
            covered |= with_includes(sources[-1])
    return sources


def key_of(source: Path, flags: list[str], tool: str) -> str:
    digest = hashlib.sha256(repr((tool, flags)).replace(os.getcwd(), "").encode())
    for file in [source, *sorted(with_includes(source))]:
        digest.update(repr((str(file), file.read_bytes())).encode())
    return digest.hexdigest()


def main() -> int:
    passes = Path(sys.argv[1])
    passes.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    tool = re.sub(r"Host CPU.*", "", version) + Path(".clang-tidy").read_text()
    commands = compile_commands()
    units = units_of_sources(commands)

    def flags_of(source: Path) -> list[str]:
        return ["-xc++", *FLAGS, *project_flags(commands.get(units.get(source, source), []))]

    def record_of(source: Path) -> Path:
        return passes / key_of(source, flags_of(source), tool)

    def check(file: Path, sources: list[Path]) -> bool:
        records = [record_of(source) for source in sources]
        command = ["clang-tidy", "--quiet", str(file), "--", "-iquote.", *flags_of(sources[0])]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
            return False
        for record in records:
            record.touch()
        return True

    waiting = defaultdict(list)
    for source in sources_covering([Path(name) for name in sys.argv[2:]]):
        # Without a toolkit, the CUDA code is not built either.
        if ("cuda" not in source.parts or source in units) and not record_of(source).exists():
            waiting[units.get(source, source)].append(source)
    # A few sources are checked alone, which also shows that they include what they use.
    work: dict[Path, list[Path]] = {}
    for unit, sources in waiting.items():
        work |= {unit: sources} if len(sources) > 2 else {source: [source] for source in sources}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, work, work.values()))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
