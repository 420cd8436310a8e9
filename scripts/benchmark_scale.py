#!/usr/bin/env python3
"""Times the commands that read a whole run folder at two sizes, and `lock` on 300 artifacts.

The smaller size is each command's peer. docs/runs.md has the results. Linux only.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import random_model
from benchmark_table import measure
from forged_runs import Record, forge

REPEATS = 5
ARTIFACTS = 300
REASONING = "We add the two numbers digit by digit, and carry where we must. " * 6


def write_models(burette: str, folder: Path, count: int, vocabulary: int) -> None:
    folder.mkdir()
    for index in range(count):
        shape = random_model.Shape(1, 64, 64, 32, 1, vocabulary, mean_length=2 + index)
        random_model.write(burette, folder / f"m{index}.gguf", shape)


def attempts(item: Record) -> Iterator[Record]:
    gold = int(item["reference"]["gold"])
    for attempt in range(REPEATS):
        answer = gold + ((gold + attempt) % 3 == 0)
        yield {
            "item": item["id"],
            "attempt": attempt,
            "start": "answer",
            "stop": "eos",
            "response": f"{REASONING}\\boxed{{{answer}}}",
            "tokens": list(range(100, 200)),
        }


def time_folder(
    burette: Path, scratch: Path, size: int
) -> dict[str, tuple[float, float, float]]:
    data, out = scratch / f"sums{size}.jsonl", scratch / f"run{size}"
    sums = (
        {"prompt": f"{n} + 7?", "gold": str(n + 7)} for n in range(size // 2 // REPEATS)
    )
    data.write_text("".join(json.dumps(item) + "\n" for item in sums))
    job = [f"--model={scratch / 'pair'}", f"--dataset={data}", "--grader=math"]
    job += [f"--repeats={REPEATS}", "--max-tokens=128"]
    forge(burette, out, job, attempts)
    # As a kill leaves it: no seal, no verdicts yet, and a torn last attempt.
    for file in [out / "SHA256SUMS", *out.glob("quality.*"), *out.glob("verdicts/*")]:
        file.unlink()
    with min(out.glob("attempts/*")).open("r+b") as journal:
        journal.truncate(journal.seek(0, 2) - 10)
    run = ["run", *job, "--threads=1", f"--out={out}"]
    commands = {
        "`status`": ["status", str(out)],
        "resume": run,
        "`run`, finished": run,
        "`regrade`": ["regrade", str(out), f"--out={out}-regraded"],
        "`compare`": ["compare", str(out), "--baseline=m0.gguf"],
        "`verify`": ["verify", str(out)],
    }
    return {
        name: measure([str(burette), *command]) for name, command in commands.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--burette", type=Path, default=Path("target/release/burette"))
    parser.add_argument("--attempts", type=int, default=500_000, help="the larger size")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        write_models(str(args.burette), scratch / "pair", 2, 512)
        sizes = args.attempts // 10, args.attempts
        small, large = (time_folder(args.burette, scratch, size) for size in sizes)
        print(f"| | CPU s at {sizes[0]:,} | at {sizes[1]:,} | ratio | peak MB |")
        print("|---|--:|--:|--:|--:|")
        for name, (_, cpu, peak) in large.items():
            less = small[name][1]
            print(
                f"| {name} | {less:.2f} | {cpu:.2f} | {cpu / less:.1f} | {peak:.0f} |"
            )
        many = scratch / "many"
        write_models(str(args.burette), many, ARTIFACTS, 32_000)
        megabytes = sum(file.stat().st_size for file in many.iterdir()) / 1e6
        job = [
            f"--model={many}",
            "--dataset=starter-math",
            f"--out={scratch / 'locked'}",
        ]
        _, cpu, peak = measure([str(args.burette), "lock", *job])
        print(
            f"lock, {ARTIFACTS} artifacts of {megabytes:.0f} MB: {cpu:.1f} CPU s, {peak:.0f} MB"
        )


if __name__ == "__main__":
    main()
