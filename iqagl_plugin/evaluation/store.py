"""Scores on disk, keyed by what decides them, so that none is computed twice or served stale."""

import hashlib
import json
import uuid
from contextlib import suppress
from pathlib import Path


def score_key(identity: str, reference_hash: str, distorted_hash: str) -> str:
    """The name of one metric's score for the content of two files."""
    return hashlib.sha256(f"{identity}\n{reference_hash}\n{distorted_hash}".encode()).hexdigest()


class ScoreStore:
    """JSON lines of [key, score, seconds]. Each writer has a file of its own, so needs no lock."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.known: dict[str, tuple[float, float]] = {}
        for path in sorted(folder.glob("v1-*.jsonl")):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):  # A line that a kill cut short is computed again.
                    key, score, seconds = json.loads(line)
                    self.known[key] = score, seconds
        self._path = folder / f"v1-{uuid.uuid4().hex}.jsonl"

    def add(self, key: str, score: float, seconds: float) -> None:
        """Append one score."""
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([key, score, seconds]) + "\n")
        self.known[key] = score, seconds
