"""Tries every limit of docs/limits.md: runs its tests, each alone, with memory and time capped.

    python3 scripts/try_limits.py

scripts/limits.toml names the tests of each row. A row without one is a failure too.
"""

import os
import resource
import subprocess
import sys
import tomllib
from pathlib import Path

from list_test_programs import built_tests

ROOT = Path(__file__).resolve().parent.parent
MEMORY = 1 << 30
PROCESSOR_SECONDS = 60
WALL_SECONDS = 180


def stated_limits() -> set[str]:
    """The first cell of each row, in the tables whose second column is "At most"."""
    limits = set()
    states_limits = False
    for line in (ROOT / "docs/limits.md").read_text().splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if not cells:
            states_limits = False
        elif cells[1] == "At most":
            states_limits = True
        elif states_limits and not cells[0].startswith("-"):
            limits.add(cells[0])
    return limits


def build_tests() -> dict[tuple[str, str], str]:
    """The test programs, by package and by `lib` or their own name."""
    command = ["cargo", "test", "--workspace", "--no-run", "--message-format=json"]
    build = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True)
    return {
        (program.folder.name, "lib" if program.kind == "lib" else program.name): program.path
        for program in built_tests(build.stdout.splitlines())
    }


def apply_caps() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))


def failure_of(package: str, program: str, test: str) -> str | None:
    try:
        run = subprocess.run(
            [program, "--exact", test],
            check=False,
            cwd=ROOT / package,
            env={**os.environ, "CARGO_MANIFEST_DIR": str(ROOT / package)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=WALL_SECONDS,
            preexec_fn=apply_caps,
        )
    except subprocess.TimeoutExpired:
        return f"still ran after {WALL_SECONDS} s"
    if run.returncode == 0 and " 1 passed;" in run.stdout:
        return None
    return f"did not pass (exit status {run.returncode})\n{run.stdout}{run.stderr}"


def main() -> int:
    listed: dict[str, list[str]] = tomllib.loads((ROOT / "scripts/limits.toml").read_text())
    stated = stated_limits()
    failures = [f"no test for the limit: {row}" for row in sorted(stated) if not listed.get(row)]
    failures += [f"no such limit in docs/limits.md: {row}" for row in sorted(set(listed) - stated)]

    programs = build_tests()
    tests = sorted({test for tests in listed.values() for test in tests})
    for entry in tests:
        package, program, test = entry.split()
        if failure := failure_of(package, programs[package, program], test):
            failures.append(f"{entry}: {failure}")

    for failure in failures:
        print(failure, file=sys.stderr)
    print(f"{len(stated)} rows of limits, {len(tests)} tests, {len(failures)} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
