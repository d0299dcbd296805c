"""Reads cargo's JSON messages and prints each integration test's crate folder and program."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Program(NamedTuple):
    folder: Path
    kind: str
    name: str
    path: str


def built_tests(messages: Iterable[str]) -> Iterator[Program]:
    for message in map(json.loads, messages):
        if message.get("executable") and message["profile"]["test"]:
            folder, target = Path(message["manifest_path"]).parent, message["target"]
            yield Program(folder, target["kind"][0], target["name"], message["executable"])


def main() -> None:
    for program in built_tests(sys.stdin):
        if program.kind == "test":
            print(program.folder, program.path, sep="\t")


if __name__ == "__main__":
    main()
