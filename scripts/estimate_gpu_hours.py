#!/usr/bin/env python3
"""Estimates the GPU hours of Pipette's protocol, with no GPU. docs/gpu.md has the results.

Burette's scheduler runs the protocol's attempts on a tiny model of random weights, whose cache
holds as many tokens as the card's would. Its steps are then priced by llama-bench's rates.
The defaults are for Llama 3 8B at Q4_K_M on an H100 PCIe.
"""

import argparse
import os
import tempfile
from pathlib import Path

import random_model
from benchmark import Json, Workload, run_burette

ITEMS, REPEATS, MAX_TOKENS, PROMPT_TOKENS = 998, 5, 8192, 200
GPU_PARALLEL = 256
# The part of a card's spare memory that Burette gives to the KV cache.
CACHE_SHARE = 7 / 8
# Prompts, answers and the cache are all so many times shorter, which spares the CPU an hour.
SCALE = 4
WIDTH = 64
# An F16 key and value, and the cell's own record.
TINY_TOKEN_BYTES = 4 * WIDTH + 12
# The tiny model's tokens are bytes, and its template has so many.
TEMPLATE_TOKENS = 19


def schedule(burette: str, mean_length: int, cache_tokens: float) -> Json:
    """The profile of the protocol's run at 1 / SCALE."""
    cache_mib = cache_tokens / SCALE * TINY_TOKEN_BYTES / 2**20
    os.environ["BURETTE_KV_MIB"] = str(cache_mib)
    with tempfile.TemporaryDirectory() as scratch:
        model, dataset = Path(scratch, "tiny.gguf"), Path(scratch, "items.jsonl")
        shape = random_model.Shape(
            1, WIDTH, WIDTH, WIDTH, 1, 8000, mean_length // SCALE
        )
        random_model.write(burette, model, shape)
        length = PROMPT_TOKENS // SCALE - TEMPLATE_TOKENS
        random_model.write_items(dataset, ITEMS, length)
        work = Workload(
            str(model), str(dataset), None, ITEMS, REPEATS, MAX_TOKENS // SCALE, 1
        )
        flags = ["--grader=math", f"--parallel={GPU_PARALLEL}"]
        profile: Json = run_burette(work, burette, flags).notes["profile"]
    return profile


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--burette", default="target/release/burette")
    add("--mean-length", type=int, default=2000, help="of an answer, in tokens")
    add("--card-gib", type=float, default=80, help="the card's memory")
    add("--weights-gib", type=float, default=4.58, help="the artifact's size")
    add("--token-kib", type=float, default=128, help="the KV cache of one token")
    add("--decode", type=float, default=145.55, help="llama-bench's tg512")
    add("--prefill", type=float, default=8125.45, help="llama-bench's pp512")
    add("--read-gib", type=float, default=1018, help="GiB of cache read in a second")
    args = parser.parse_args()
    token_gib = args.token_kib / 2**20
    cache_tokens = (args.card_gib - args.weights_gib) * CACHE_SHARE / token_gib
    profile = schedule(args.burette, args.mean_length, cache_tokens)
    steps, fed, drawn, depth = (
        SCALE * profile[key]
        for key in ("steps", "fed_tokens", "drawn_tokens", "mean_depth")
    )
    attention = drawn * depth * token_gib / args.read_gib
    parts = {
        "reading the weights": steps / args.decode,
        "multiplying": fed / args.prefill,
        "reading the cache": attention,
    }
    hours = sum(parts.values()) / 3600
    prompts = ITEMS * REPEATS * PROMPT_TOKENS
    serial_hours = (drawn / args.decode + prompts / args.prefill + attention) / 3600
    print(
        f"{drawn / 1e6:.1f} million tokens, {drawn / ITEMS / REPEATS:.0f} an answer, in "
        f"{steps} steps of {drawn / steps:.0f}, with {profile['resizes']} resizes"
    )
    for name, seconds in parts.items():
        print(f"{name}: {seconds / 3600:.2f} h")
    print(
        f"estimate: {hours:.2f} GPU hours an artifact, {100 * hours:.0f} for 100; "
        f"one attempt at a time, {serial_hours:.1f} an artifact"
    )


if __name__ == "__main__":
    main()
