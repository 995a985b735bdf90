"""Prints the manual's page of commands and flags, from the help of the program that it is given."""

import re
import subprocess
import sys
from collections.abc import Iterator

Row = tuple[str, str]
INTRODUCTION = """# Commands and flags

<!-- scripts/manual writes this page from the program's help. -->

`flatout COMMAND --help` shows the main flags, and `--help-all` the ones on this page. A flag
that is the same in several commands is described under the first of them."""


def sections_of(text: str) -> dict[str, list[Row]]:
    return {
        heading: re.findall(r"^  (\S+(?: \S+)*)\s{2,}(.*)", body, re.MULTILINE)
        for heading, body in re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE)
        if heading != "Examples"
    }


def table_row(name: str, meaning: str) -> str:
    name = name.removesuffix(" REQUIRED").replace(",--", ", --")
    meaning = re.sub(r"(?<![\w`])(--[a-z-]+|\S*\*\S*)", r"`\1`", meaning)
    return f"| `{name}` | {meaning} |"


def describe(program: str, words: list[str], described: set[Row]) -> Iterator[str]:
    text = subprocess.check_output([program, *words, "--help-all"], text=True)
    sections = sections_of(text)
    if "Subcommands" in sections:
        for name, _ in sections["Subcommands"]:
            yield from describe(program, [*words, name], described)
        return
    summary, usage = text.splitlines()[:2]
    yield f"## {' '.join(words)}\n\n{summary}.\n\n```text\n{usage.removeprefix('Usage: ')}\n```"
    arguments = sections.pop("Positionals", [])
    shared = [row for rows in sections.values() for row in rows if row in described]
    for heading, rows in ({"Arguments": arguments} | sections).items():
        if own := [table_row(*row) for row in rows if row not in described]:
            yield "\n".join([f"| {heading} | Meaning |", "| --- | --- |", *own])
    described.update(*sections.values())
    if shared:
        names = (f"`{name.split()[0].split(',')[-1]}`" for name, _ in shared)
        yield f"It also takes {', '.join(names)}."


if __name__ == "__main__":
    print(INTRODUCTION, *describe(sys.argv[1], [], set()), sep="\n\n")
