"""The `iqagl` command. Each command imports what it needs when it runs, so `--help` is quick."""

import io
import sys

import typer

from iqagl_plugin.cli import complexity, demo, explain, export, leaderboard, rebuild, score, train
from iqagl_plugin.cli.common import ERROR, INTERRUPTED
from iqagl_plugin.errors import IqaglError

app = typer.Typer(
    help="IQA-GL: how good an image looks beside its reference, from 0 to 1.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    score.score,
    explain.explain,
    demo.demo,
    leaderboard.leaderboard,
    complexity.complexity,
    train.train,
    rebuild.rebuild_kadid,
    export.export,
):
    app.command()(command)


def main() -> None:
    """Run the command. What the user can mend is reported without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names can hold any character.
    try:
        app()
    except (IqaglError, OSError) as error:
        print(f"iqagl: {error}", file=sys.stderr)
        sys.exit(ERROR)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
