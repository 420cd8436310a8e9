"""Prints the licences and notices of everything that a release of Burette holds."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

NAMES = ("license", "licence", "copying", "notice", "copyright", "unlicense")
HEADING = """\
Burette holds llama.cpp, ggml and the Rust crates below. lib/burette also holds GCC's
libgomp and libstdc++, which are under the GPL 3 with the GCC Runtime Library Exception.
"""


def cargo(arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments.split(), "--locked"], text=True)


def notices(folder: Path) -> list[str]:
    """A crate that wraps a C library keeps that library's notices in a subfolder."""
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.name.lower().startswith(NAMES)
        and path.suffix not in (".rs", ".py", ".cmake")
        and path.is_file()
    ]
    return [path.read_text(errors="replace").strip() for path in files]


def main() -> None:
    tree = cargo("tree --edges normal --prefix none --format {p}")
    held = {tuple(line.split()[:2]) for line in tree.splitlines()}
    holders: dict[str, list[str]] = defaultdict(list)
    for package in json.loads(cargo("metadata --format-version 1"))["packages"]:
        name, version = package["name"], f"v{package['version']}"
        if package["source"] is None or (name, version) not in held:
            continue
        authors = ", ".join(package["authors"]) or "its authors"
        stated = f"{package['license']}. Copyright {authors}: {package['repository']}"
        for text in notices(Path(package["manifest_path"]).parent) or [stated]:
            holders[text].append(f"{name} {version}")
    print(HEADING)
    for text, names in holders.items():
        print("=" * 80, ", ".join(sorted(set(names))), "", text, "", sep="\n")


if __name__ == "__main__":
    main()
