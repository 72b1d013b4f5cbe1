"""Writes the export that the README's example reads."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

from crcr_cli.demo.generate import Character, generate


def write_example() -> None:
    characters = [
        Character("newcomer/framework-dsp", "L1", failure_rate=0.2),
        Character("open-silicon/framework-riscv", "L2", minutes=65),
        Character("acme/framework-npu", "L3", bad_days=(range(14, 18), range(36, 42))),
        Character("bigchip/framework-xpu", "L4"),
    ]
    rows = generate(characters, end=datetime(2026, 6, 1, tzinfo=UTC).timestamp(), days=42, events_a_day=4)
    text = "".join(json.dumps(row) + "\n" for row in rows)
    (Path(__file__).parents[1] / "examples/generated-jobs.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    write_example()
