from typing import Any

import click

from gwastool.cli import options
from gwastool.cli.command import command, request_of
from gwastool.settings.requests import MergeRequest


@command(example="gwastool merge shards/results --out results")
@click.argument("shards", nargs=-1, required=True, type=click.Path(readable=False))
@options.out
@options.quiet
def merge(**_: Any) -> None:
    """Join the shards of a job array.

    Each of SHARDS is the --out of a run with --shard, or how the names of several start, or their folder.
    Refuses, and names them, if shards are missing or were run with other inputs or settings.
    """
    request = request_of(MergeRequest)
    from gwastool.run.commands.merge import run_merge

    run_merge(request)
