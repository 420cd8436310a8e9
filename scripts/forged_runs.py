"""Run folders whose attempts a script chooses, with every hash, verdict and row made to match."""

import hashlib
import json
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

Record = dict[str, Any]

EXECUTION: Record = {
    "format_version": 1,
    "kind": "in-process",
    "engine": "none",
    "measured_on": "nothing",
    "backend": "CPU",
    "settings": {},
}


def short_hash(value: Record) -> str:
    """RFC 8785, for the plain values that these scripts set."""
    plain = json.loads(
        json.dumps(value), parse_float=lambda text: json.loads(text.removesuffix(".0"))
    )
    text = json.dumps(plain, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def records(folder: Path) -> list[Record]:
    """The records of every JSON Lines file in the folder."""
    files = sorted(folder.glob("*.jsonl"))
    return [
        json.loads(line) for file in files for line in file.read_bytes().splitlines()
    ]


def forge(
    burette: Path,
    out: Path,
    arguments: list[str],
    attempts: Callable[[Record], Iterable[Record]],
) -> None:
    """Makes the run that `arguments` ask for. `attempts` gives those of each stored item."""
    quietly(burette, "lock", *arguments, "--out", out)
    lock = json.loads((out / "manifest.lock.json").read_bytes())
    execution = short_hash(EXECUTION)
    for name in ("attempts", "executions"):
        (out / name).mkdir(exist_ok=True)
    (out / "executions" / f"{execution}.json").write_text(json.dumps(EXECUTION))
    for entry in lock["evals"]:
        artifact, protocol = (
            entry["artifact_sha256"],
            lock["protocols"][entry["protocol_sha256"]],
        )
        generation = short_hash(
            {key: protocol[key] for key in ("dataset_sha256", "generation")}
        )
        items = (
            out / "datasets" / f"{protocol['dataset_sha256'][:12]}.jsonl"
        ).read_bytes()
        filed = {
            "format_version": 1,
            "artifact_sha256": artifact,
            "execution": execution,
        }
        with (out / "attempts" / f"{artifact[:12]}-{generation}.jsonl").open(
            "w"
        ) as file:
            for line in items.splitlines()[: protocol["items"]]:
                for attempt in attempts(json.loads(line)):
                    print(json.dumps(attempt | filed, separators=(",", ":")), file=file)
    quietly(burette, "run", *arguments, "--no-generate", "--out", out)


def quietly(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
