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


def project_flags() -> dict[Path, list[str]]:
    """Each source's -DFLATOUT_... flags, the optional libraries' folders, and the emulator."""
    flags = {}
    for database in sorted(Path().glob("build*/compile_commands.json"), key=os.path.getmtime):
        for entry in json.loads(database.read_text()):
            words = shlex.split(entry["command"])
            source = Path(os.path.relpath(os.path.realpath(entry["file"])))
            flags[source] = [
                word for word in words if word.startswith("-DFLATOUT_") or "MPICXX" in word
            ]
            for option, value in zip(words, words[1:], strict=False):
                if option in ("-isystem", "-include") and re.search(
                    "arrow|cuda|mpi|nanobind|python", value
                ):
                    flags[source] += [option, value]
    return flags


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
    definitions = project_flags()

    def check(source: Path) -> bool:
        flags = ["-xc++", *FLAGS, *definitions.get(source, [])]
        record = passes / key_of(source, flags, tool)
        if record.exists():
            return True
        command = ["clang-tidy", "--quiet", str(source), "--", *flags]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
            return False
        record.touch()
        return True

    sources = sources_covering([Path(name) for name in sys.argv[2:]])
    # Without a toolkit, the CUDA code is not built either.
    sources = [source for source in sources if "cuda" not in source.parts or source in definitions]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
