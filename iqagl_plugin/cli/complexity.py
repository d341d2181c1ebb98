"""`iqagl complexity`."""

from pathlib import Path
from typing import Annotated

import typer

from iqagl_plugin.cli.common import DeviceOption, OverridesOption, check_output, print_table


def complexity(
    config: Annotated[str, typer.Argument(help="A file, or a packaged config.")] = "complexity",
    overrides: OverridesOption = None,
    output: Annotated[Path | None, typer.Option(help="A .csv file to write.")] = None,
    device: DeviceOption = None,
) -> None:
    """Measure parameters, FLOPs, latency and peak memory, with random weights."""
    if output:
        check_output(output, (".csv",))

    from iqagl_plugin.config_files import read_config
    from iqagl_plugin.data.tables import csv_bytes
    from iqagl_plugin.files import write_atomically
    from iqagl_plugin.leaderboard.cost import HEADER, CostConfig, measure_all
    from iqagl_plugin.options import parse

    rows = measure_all(parse(CostConfig, read_config(config, overrides or ()), config), device)
    print_table(HEADER, ([None if value is None else str(value) for value in row] for row in rows))
    if output:
        write_atomically(output, csv_bytes(HEADER, rows))
