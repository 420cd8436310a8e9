#!/usr/bin/env python3
"""Times the release table of 30 models, 5 quants and 4 devices, on made-up attempts and timings.

The peer is Python's own parser reading the verdicts and doing nothing with them.
docs/table.md has the results. Linux only.
"""

import argparse
import hashlib
import itertools
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import random_model
from benchmark_table import measure
from forged_runs import Record, forge

MODELS = 30
DEVICES = 4
# Each quant's `general.file_type`.
QUANTS = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_K_S"]
# As many items as MATH-500, IFBench and GPQA Diamond have.
ITEMS = [500, 300, 198]
PARSER = "import json, sys; [json.loads(line) for name in sys.argv[1:] for line in open(name)]"


def write_models(burette: str, folder: Path) -> None:
    folder.mkdir()
    for model, quant in itertools.product(range(MODELS), QUANTS):
        shape = random_model.Shape(1, 64, 64, 32, 1, 512, 2, name=f"Model{model}")
        random_model.write(burette, folder / f"Model{model}-{quant}.gguf", shape, quant)


def write_timings(path: Path, models: Path) -> None:
    lines = ["device,sha256,prompt_tokens,prefill_tokens_per_s,decode_tokens_per_s"]
    for device, file in itertools.product(range(DEVICES), sorted(models.iterdir())):
        sha256, rate = hashlib.sha256(file.read_bytes()).hexdigest(), len(lines) % 37
        lines.append(f"Phone {device},{sha256},512,{100 + rate},{10 + rate}")
    path.write_text("\n".join(lines) + "\n")


def write_run(burette: Path, scratch: Path, repeats: int) -> Path:
    def attempts(item: Record) -> Iterator[Record]:
        gold = int(item["reference"]["gold"])
        for attempt in range(repeats):
            answer = gold + (random.random() < gold % 10 / 10)
            yield {
                "item": item["id"],
                "attempt": attempt,
                "start": "answer",
                "stop": "eos",
                "response": f"\\boxed{{{answer}}}",
                "tokens": [100],
            }

    job = [f"--model={scratch / 'models'}", "--grader=math", f"--repeats={repeats}"]
    for size in ITEMS:
        sums = (
            {"prompt": f"{n} + {size}?", "gold": str(n + size)} for n in range(size)
        )
        data = scratch / f"sums{size}.jsonl"
        data.write_text("".join(json.dumps(item) + "\n" for item in sums))
        job.append(f"--dataset={data}")
    forge(burette, scratch / "run", job, attempts)
    return scratch / "run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--burette", type=Path, default=Path("target/release/burette"))
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        timings, table = scratch / "timings.csv", scratch / "table.md"
        write_models(str(args.burette), scratch / "models")
        write_timings(timings, scratch / "models")
        run = write_run(args.burette, scratch, args.repeats)
        verdicts = [str(file) for file in run.glob("verdicts/*")]
        _, peer, _ = measure([sys.executable, "-c", PARSER, *verdicts])
        command = [str(args.burette), "table", str(run), "--layout=release"]
        command += ["--baseline=Q8_0", f"--devices={timings}", f"--update={table}"]
        table.write_text("<!-- burette:table -->\n<!-- /burette:table -->\n")
        wall, cpu, peak = measure(command)
        lines = len(table.read_text().splitlines())
        print(f"{lines} lines in {wall:.2f} s and {peak:.0f} MB")
        print(f"{cpu:.2f} CPU s, {cpu / peer:.2f} times the peer's")


if __name__ == "__main__":
    main()
