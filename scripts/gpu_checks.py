#!/usr/bin/env python3
"""Checks Burette on a CUDA machine, and writes each check's figures to a folder.

It needs no network. docs/gpu.md says what each check asks for.
Exits with 1 if a check fails.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import random_model
from benchmark import Json, Workload, profile_in, records, run_burette, run_server
from random_model import Shape

REPEATS = 5
MOST_PARALLEL = 256


@dataclass(frozen=True)
class Size:
    shape: Shape
    max_tokens: int
    # How many times a speed run fills its slots.
    waves: int
    # A prompt of which 256 do not fit.
    long_prompt: int
    # A model of which not even one attempt of a million tokens fits.
    wide: Shape
    environment: dict[str, str]
    # A cache in which 64 attempts of full length do not fit.
    tight_mib: str


# 1.8 billion parameters. A token takes 28 KiB of KV cache, so 256 long prompts take 205 GiB.
LARGE = Shape(28, 1536, 8960, 128, 6, 150_000, 1500)
# A token takes 384 KiB of 32-bit KV cache.
WIDE = Shape(48, 1024, 256, 128, 1, 4000, 30)
TINY = Shape(2, 128, 256, 32, 4, 4000, 30)
FULL = Size(LARGE, 8192, 4, 30_000, WIDE, {}, "2048")
# The cap stands in for a card's memory.
SMALL = Size(TINY, 128, 1, 1000, TINY, {"BURETTE_KV_MIB": "32"}, "1")


@dataclass(frozen=True, eq=False)
class Rig:
    burette: str
    size: Size
    threads: int | None
    scratch: Path
    model: Path
    out: Path
    server: str | None

    @property
    def thread_flags(self) -> list[str]:
        return [f"--threads={self.threads}"] if self.threads else []

    def on_gpu(self, passed: bool) -> bool | None:
        """A finding that a rehearsal cannot make."""
        return passed if self.size is FULL else None

    def run_command(self, name: str, items: int, flags: str, length: int) -> list[str]:
        """`burette run` into the folder `name`, on prompts of about `length` tokens."""
        dataset = self.scratch / f"{name}.jsonl"
        random_model.write_items(dataset, items, length)
        return [
            self.burette,
            "run",
            f"--model={self.model}",
            f"--dataset={dataset}",
            "--grader=math",
            f"--out={self.scratch / name}",
            *self.thread_flags,
            *flags.split(),
        ]

    def call(
        self, name: str, command: list[str], **environment: str
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command,
            env={**os.environ, **self.size.environment, **environment},
            capture_output=True,
            text=True,
            check=False,
        )
        (self.out / f"{name}.log").write_text(done.stderr + done.stdout)
        return done

    def run(self, name: str, items: int, flags: str, length: int = 100) -> Json:
        command = self.run_command(name, items, flags, length)
        began = time.perf_counter()
        done = self.call(name, command, BURETTE_PROFILE="1")
        seconds = time.perf_counter() - began
        done.check_returncode()
        folder = self.scratch / name
        lengths = sorted(len(it["tokens"]) for it in records(folder / "attempts"))
        executions = [json.loads(f.read_bytes()) for f in folder.glob("executions/*")]
        profile = profile_in(done.stderr)
        return {
            "attempts": len(lengths),
            "shortest_median_longest": [lengths[i] for i in (0, len(lengths) // 2, -1)],
            "parallel": sorted(it["settings"]["parallel"] for it in executions),
            "process_seconds": seconds,
            # Hashing and loading would weigh on a run of a minute as they do on no real one.
            "tokens_a_second": sum(lengths) / profile["seconds"],
            "profile": profile,
        }


@cache
def timed(rig: Rig, parallel: int | None) -> Json:
    items = math.ceil(max(rig.size.waves * (parallel or MOST_PARALLEL), 10) / REPEATS)
    flags = f"--repeats={REPEATS} --max-tokens={rig.size.max_tokens}"
    flags += f" --parallel={parallel}" if parallel else ""
    return rig.run(f"parallel-{parallel or 'default'}", items, flags)


def layers(rig: Rig) -> Json:
    """Every layer is on the GPU, and the quality row says so."""
    rig.run("layers", 1, "--max-tokens=8")
    row = json.loads((rig.scratch / "layers/quality.jsonl").read_bytes())
    every = re.search(r"\((\d+)/\1 layers\)", row["measured_on"]) is not None
    return {
        "passed": rig.on_gpu(every and "CUDA" in row["backend"]),
        **{key: row[key] for key in ("measured_on", "backend", "engine")},
    }


def speed(rig: Rig) -> Json:
    """The default makes 30 times the tokens a second of --parallel 1."""
    runs = {str(it or "default"): timed(rig, it) for it in (1, None, 16, 64, 256)}
    ratio = runs["default"]["tokens_a_second"] / runs["1"]["tokens_a_second"]
    return {"passed": rig.on_gpu(ratio >= 30), "ratio": ratio, "runs": runs}


def overhead(rig: Rig) -> Json:
    """Under a tenth of the default's whole process is spent outside llama_decode."""
    run = timed(rig, None)
    outside = 1 - run["profile"]["decode_seconds"] / run["process_seconds"]
    return {"passed": rig.on_gpu(outside < 0.1), "outside_decode": outside, "run": run}


def memory(rig: Rig) -> Json:
    """A manifest too large for the memory runs narrower, or is refused before it starts."""
    # The other architectures keep less of each token.
    length = rig.size.long_prompt * {"lfm2": 3, "gemma3": 6}.get(
        rig.size.shape.shape, 1
    )
    flags = f"--repeats=128 --parallel=256 --max-tokens=4 --context={2 * length}"
    narrowed = rig.run("narrowed", 2, flags, length)
    wide = replace(rig, model=rig.scratch / "wide.gguf")
    random_model.write(rig.burette, wide.model, rig.size.wide)
    command = wide.run_command("refused", 1, "--max-tokens=1000000 --kv-cache=f32", 9)
    refused = rig.call("refused", command)
    return {
        "passed": narrowed["attempts"] == MOST_PARALLEL
        and max(narrowed["parallel"]) < MOST_PARALLEL
        and refused.returncode == 2
        and "KV cache" in refused.stderr
        and not records(rig.scratch / "refused/attempts"),
        "narrowed": narrowed,
        "refused": {"exit_code": refused.returncode, "message": refused.stderr},
    }


def resume(rig: Rig) -> Json:
    """A kill and a resume lose nothing, and the CPU's replay accepts the run."""
    items, folder = 40, rig.scratch / "killed"
    flags = f"--repeats={REPEATS} --parallel=16 --max-tokens=256"

    def whole_lines() -> list[Json]:
        texts = [file.read_bytes() for file in folder.glob("attempts/*.jsonl")]
        return [json.loads(line) for text in texts for line in text.split(b"\n")[:-1]]

    command = rig.run_command("killed", items, flags, 100)
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
        while process.poll() is None and len(whole_lines()) < 20:
            time.sleep(0.005)
        process.kill()
    before = whole_lines()
    rig.run("killed", items, flags)
    after = whole_lines()
    distinct = {(it["item"], it["attempt"]) for it in after}

    version = [rig.burette, "--version"]
    replayer = rig.call("replayer", version, CUDA_VISIBLE_DEVICES="").stdout
    command = [rig.burette, "verify", str(folder), f"--artifacts={rig.model}"]
    command += [f"--data={folder}.jsonl", "--replay=12", *rig.thread_flags]
    replay = rig.call("replay", command, CUDA_VISIBLE_DEVICES="")
    return {
        "passed": 0 < len(before) < len(after) == len(distinct) == items * REPEATS
        and all(attempt in after for attempt in before)
        and "CUDA" not in replayer
        and replay.returncode == 0,
        "stored_at_the_kill": len(before),
        "stored_at_the_end": len(after),
        "replayed_by": replayer,
        "replay": replay.stdout,
    }


def reread(rig: Rig) -> Json:
    """Under a tight cache, fewer than a tenth of the tokens are read again."""
    flags = f"--repeats={REPEATS} --max-tokens={rig.size.max_tokens} --parallel=64"
    tight = replace(rig.size, environment={"BURETTE_KV_MIB": rig.size.tight_mib})
    run = replace(rig, size=tight).run("reread", 26, flags)
    tight_run, ample_run = run["profile"], rig.run("ample", 26, flags)["profile"]
    # Fed tokens that were not just drawn are prompts, or are read again.
    tight_read, ample_read = (
        it["fed_tokens"] - it["drawn_tokens"] for it in (tight_run, ample_run)
    )
    again = max(0, tight_read - ample_read) / tight_run["drawn_tokens"]
    return {"passed": again < 0.1, "read_again": again, "run": run}


def perplexity(rig: Rig) -> Json:
    """A perplexity eval spends under a quarter outside llama_decode, and agrees with the CPU."""
    other = rig.scratch / "other.gguf"
    shallower = replace(
        rig.size.shape, layers=max(2, rig.size.shape.layers - 1), mean_length=9
    )
    random_model.write(rig.burette, other, shallower)

    def score(name: str, flags: str, **environment: str) -> tuple[str, float]:
        command = [rig.burette, "run", f"--model={rig.model}", "--dataset=starter-text"]
        command += [f"--out={rig.scratch / name}", *rig.thread_flags, *flags.split()]
        done = rig.call(name, command, BURETTE_PROFILE="1", **environment)
        done.check_returncode()
        rows = (rig.scratch / name / "quality.jsonl").read_bytes().splitlines()
        return done.stderr, json.loads(rows[0])["score"]

    printed, _ = score("kl", f"--model={other} --baseline={rig.model.name}")
    profiles = [
        profile_in(line) for line in printed.splitlines() if "profile: " in line
    ]
    decode, seconds = (
        sum(it[key] for it in profiles) for key in ("decode_seconds", "seconds")
    )
    _, here = score("window", "--limit=2")
    _, cpu = score("window-cpu", "--limit=2", CUDA_VISIBLE_DEVICES="")
    outside, gap = 1 - decode / seconds, abs(here / cpu - 1)
    return {
        "passed": rig.on_gpu(outside < 0.25 and gap < 0.005),
        "outside_decode": outside,
        "gap_to_the_cpu": gap,
    }


def server(rig: Rig) -> Json:
    """The default makes 1.2 times the tokens a second of llama-server kept full."""
    if not rig.server:
        return {"passed": None, "skipped": "no --server was given"}
    repeats, threads = REPEATS * rig.size.waves, rig.threads or os.cpu_count() or 1
    work = Workload(
        str(rig.model),
        "starter-if",
        None,
        50,
        repeats,
        rig.size.max_tokens,
        threads,
    )
    ours = run_burette(work, rig.burette, [])
    work.conversations = ours.notes["conversations"]
    theirs = {slots: run_server(work, rig.server, slots) for slots in (64, 256)}
    rates = {slots: it.tokens / it.seconds for slots, it in theirs.items()}
    ratio = ours.tokens / ours.seconds / max(rates.values())
    return {"passed": rig.on_gpu(ratio >= 1.2), "ratio": ratio, "server_rates": rates}


# The quick ones first, in case the machine is taken away.
CHECKS: dict[str, Callable[[Rig], Json]] = {
    check.__name__: check
    for check in (layers, resume, memory, perplexity, reread, overhead, speed, server)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("out", type=Path, help="the folder for the figures and logs")
    add("--burette", default="target/release/burette")
    add("--checks", nargs="+", choices=list(CHECKS), default=list(CHECKS))
    add("--architecture", choices=random_model.ARCHITECTURES, default="llama")
    add("--server", help="a llama-server on the same back end, with any flags")
    add("--threads", type=int)
    add("--rehearse", action="store_true", help="a tiny model, for a CPU")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BURETTE_CACHE"] = scratch
        size = SMALL if args.rehearse else FULL
        size = replace(size, shape=replace(size.shape, shape=args.architecture))
        model = Path(scratch, "random.gguf")
        rig = Rig(
            args.burette,
            size,
            args.threads,
            Path(scratch),
            model,
            args.out,
            args.server,
        )
        version = rig.call("version", [args.burette, "--version"]).stdout
        if not args.rehearse and "CUDA" not in version:
            parser.error(f"{args.burette} finds no CUDA GPU; see version.log")
        random_model.write(rig.burette, rig.model, size.shape)
        for name in dict.fromkeys(args.checks):
            try:
                figures = CHECKS[name](rig)
            except subprocess.CalledProcessError as error:
                figures = {"passed": False, "error": f"{error} {error.stderr}"}
            figures = {"format_version": 1, "rehearsal": args.rehearse, **figures}
            (args.out / f"{name}.json").write_text(json.dumps(figures, indent=2) + "\n")
            words = {True: "passed", False: "FAILED", None: "ran, but needs a GPU"}
            print(
                f"{name}: {figures.get('skipped', words[figures['passed']])}",
                flush=True,
            )
            failed |= figures["passed"] is False
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
