"""Has `burette` write a model with random weights: good for speed and memory, and nothing else."""

import json
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

# Plain, hybrid, sliding-window, and a mixture of experts.
ARCHITECTURES = ["llama", "lfm2", "gemma3", "qwen3moe"]


@dataclass(frozen=True)
class Shape:
    """The fields are those of `Tiny` in src/artifact/gguf/random.rs."""

    layers: int
    width: int
    feed_forward: int
    head: int
    group: int
    vocabulary: int
    mean_length: int
    shape: str = "llama"
    name: str = "Random weights"
    context: int = 1 << 24
    sliding_window: int = 512


def write(burette: str, path: Path, shape: Shape, quant: str = "Q8_0") -> None:
    source = path.with_suffix(".f32")
    for command in (
        ["random-model", str(source), json.dumps(asdict(shape))],
        ["quantize", str(source), f"--to={quant}", f"--out={path}"],
    ):
        subprocess.run([burette, *command], check=True, capture_output=True)
    source.unlink()


def write_items(path: Path, items: int, length: int) -> None:
    """A dataset of distinct prompts, each of so many of the model's tokens."""
    rows = [{"prompt": f"{n:x<{length}}", "gold": "7"} for n in range(items)]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
