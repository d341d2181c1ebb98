"""`iqagl score`."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iqagl_plugin.cli.common import (
    BELOW_MINIMUM,
    ERROR,
    DeviceOption,
    WeightsOption,
    cell,
    check_output,
    load_metric,
    print_table,
)
from iqagl_plugin.errors import ImageError

if TYPE_CHECKING:
    from iqagl_plugin.data.folders import Matching
    from iqagl_plugin.evaluation.listing import Scored


def score(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="DISTORTED... REFERENCE")] = None,
    table: Annotated[Path | None, typer.Option(help="Pairs listed in a table instead.")] = None,
    suffix: Annotated[str, typer.Option(help="Ends distorted images' names, as _SwinIR.")] = "",
    scale: Annotated[int, typer.Option(min=1, help="Crop references to a multiple of it.")] = 1,
    output: Annotated[Path | None, typer.Option(help="A .csv or .json file to write.")] = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit with 3 if an image is below it.")
    ] = None,
    crop_border: Annotated[int, typer.Option(min=0, help="Pixels to ignore at each edge.")] = 0,
    y_channel: Annotated[bool, typer.Option("--y-channel", help="Score luma only.")] = False,
    weights: WeightsOption = None,
    device: DeviceOption = None,
    precision: Annotated[str, typer.Option(help="float32 or bfloat16.")] = "float32",
    backend: Annotated[str, typer.Option(help="auto, grid_sample, torchvision, mmcv.")] = "auto",
) -> None:
    """Score files or folders against a reference, or against a folder of references.

    Unmatched and unreadable files are listed, the rest are scored, and the exit status is 1.
    """
    paths = paths or []
    if (len(paths) < 2) if table is None else paths:
        raise typer.BadParameter("give DISTORTED and REFERENCE, or else --table")
    if output:
        check_output(output, (".csv", ".json"), [table] if table else [])

    from iqagl_plugin import parallel
    from iqagl_plugin.evaluation import listing
    from iqagl_plugin.evaluation.scorer import score_pairs

    pairs, unmatched = _find_pairs(paths, table, suffix)
    # Scores wait beside the output until it is written, so an interrupted job resumes.
    store = output and output.with_name(f".{output.name}.scores")
    with parallel.process_group():
        options = {"crop_border": crop_border, "test_y_channel": y_channel, "backend": backend}
        metric = load_metric(weights, device, precision=precision, **options)
        outcomes = score_pairs(pairs, {"iqagl": metric}, store, multiple=scale)["iqagl"]
        if parallel.rank() > 0:
            return
    scored = list(zip(pairs, outcomes, strict=True))
    if output and store:
        listing.write(output, scored, unmatched, metric.record)
        shutil.rmtree(store)
    if len(paths) == 2 and all(path.is_file() for path in paths):
        print("" if outcomes[0].error else f"{outcomes[0].score:.6f}\n", end="")
    else:
        _print_many(scored, each=output is None)
    problems = unmatched + list(dict.fromkeys(o.error for o in outcomes if o.error))
    low = [f"{p.distorted} is below {min_score}" for p, o in scored if o.score < (min_score or 0)]
    for message in problems + low:
        print(f"iqagl: {cell(message)}", file=sys.stderr)
    raise typer.Exit(ERROR if problems else BELOW_MINIMUM if low else 0)


def _find_pairs(paths: list[Path], table: Path | None, suffix: str) -> Matching:
    from iqagl_plugin.data.folders import Matching, match
    from iqagl_plugin.data.tables import read_pairs

    if table:
        return Matching(read_pairs(table, rated=False), [])
    found = Matching([], [])
    for path in paths[:-1]:
        pairs, unmatched = match(path, paths[-1], suffix)
        found.pairs.extend(pairs)
        found.unmatched.extend(unmatched if pairs or unmatched else [f"{path} holds no image"])
    if not found.pairs:
        raise ImageError(f"no pair was matched ({found.unmatched[0]}); --suffix may help")
    return found


def _print_many(scored: Scored, each: bool) -> None:
    from iqagl_plugin.evaluation.listing import summarise

    if each:
        rows = [(o.score, p.distorted, p.reference) for p, o in scored if o.error is None]
        print_table(("score", "distorted", "reference"), rows)
        print()
    if summary := summarise(scored):
        print_table(list(summary[0]), (list(entry.values()) for entry in summary))
