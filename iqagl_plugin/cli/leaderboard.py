"""`iqagl leaderboard`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from iqagl_plugin.cli.common import ERROR, DeviceOption, OverridesOption, cell, print_table


def leaderboard(
    output: Annotated[Path, typer.Option(help="The folder for reports and stored scores.")],
    config: Annotated[str | None, typer.Argument(help="A file, or a packaged config.")] = None,
    metrics: Annotated[
        str | None, typer.Option(help="Names, weights files or runs' folders, such as iqagl,psnr.")
    ] = None,
    table: Annotated[Path | None, typer.Option(help="Columns reference, distorted, score.")] = None,
    lower_better: Annotated[
        bool, typer.Option("--lower-better", help="The table's ratings are degradations.")
    ] = False,
    datasets: Annotated[str | None, typer.Option(help="Public sets, such as csiq,tid2013.")] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Keep references that our weights have seen.")
    ] = False,
    overrides: OverridesOption = None,
    device: DeviceOption = None,
) -> None:
    """Rank metrics by how well they agree with people's ratings."""
    from iqagl_plugin.config_files import read_config
    from iqagl_plugin.options import refuse_unknown

    if lower_better and not table:
        raise typer.BadParameter(
            "--lower-better describes a --table; public sets declare their own"
        )
    content = read_config(config, overrides or ())
    sets: list[Any] = _names(datasets)
    if table:
        sets.append({"name": table.name, "table": table, "lower_better": lower_better})
    given = {"metrics": _names(metrics), "datasets": sets, "include_seen": include_seen}
    content |= {key: value for key, value in given.items() if value}
    refuse_unknown(content, [*given, "resamples"], "leaderboard")
    if not {"metrics", "datasets"} <= content.keys():
        raise typer.BadParameter("give a CONFIG, or --metrics with --table or --datasets")

    from iqagl_plugin import parallel
    from iqagl_plugin.leaderboard import tables
    from iqagl_plugin.leaderboard.run import rank

    with parallel.process_group():
        boards = rank(output=output, device=device, **content)
        if parallel.rank() > 0:
            return
    for board in boards:
        print(cell(tables.caption(board)))
        print_table(tables.HEADER, map(tables.cells, board.standings))
        print()
    print(f"Reports are in {output}; open leaderboard.html.")
    if all(s.figures.srcc is None for board in boards for s in board.standings):
        raise typer.Exit(ERROR)


def _names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]
