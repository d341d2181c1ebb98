"""`iqagl rebuild-kadid`."""

from pathlib import Path
from typing import Annotated

import typer


def rebuild_kadid(
    images: Annotated[Path, typer.Argument(help="The references, and any original distortions.")],
    labels: Annotated[Path, typer.Argument(help="KADID-10k's dmos.csv, or pyiqa's table.")],
    output: Path = Path("datasets/kadid10k"),
    seed: Annotated[int, typer.Option(min=0)] = 0,
    workers: Annotated[int | None, typer.Option(min=1, help="By default one a core.")] = None,
) -> None:
    """Rebuild KADID-10k's distorted images from its references. Run it again to resume."""
    from iqagl_plugin.data import rebuild

    done = rebuild.rebuild_kadid(images, labels, output, seed, workers)
    print(f"{done.table} lists {done.pairs} pairs, {done.originals} of them original files.")
    if done.absent_references:
        print(f"Left out, for want of their reference: {', '.join(done.absent_references)}")
