"""Writing files so that an interruption leaves the old content or the new, never a part."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content` in one step."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    """Write strict JSON atomically."""
    text = json.dumps(plain(content), indent=2, allow_nan=False)
    write_atomically(path, f"{text}\n".encode())


def plain(content: object) -> Any:
    """`content` as JSON would return it: paths as text, tuples as lists, NaN and infinity None."""
    return json.loads(json.dumps(content, default=os.fspath), parse_constant=lambda _: None)


def file_hash(path: Path) -> str:
    """SHA-256 of a file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
