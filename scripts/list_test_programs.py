"""Reads cargo's JSON messages and prints each integration test's crate folder and program."""

import json
import sys
from pathlib import Path


def main() -> None:
    for line in sys.stdin:
        message = json.loads(line)
        if message.get("executable") and message["target"]["kind"] == ["test"]:
            print(Path(message["manifest_path"]).parent, message["executable"], sep="\t")


if __name__ == "__main__":
    main()
