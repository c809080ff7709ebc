"""A job's progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from steelyard.app.client.answers import Job
from steelyard.app.printable import printable

Watcher = Callable[[Job], None]


def stage_of(job: Job) -> str:
    stage = printable(job.stage or job.status)
    return stage[:1].upper() + stage[1:]


@contextmanager
def progress_bar() -> Iterator[Watcher | None]:
    """On standard error, or None where that is neither a terminal nor a notebook, or rich is absent."""
    if not find_spec("rich"):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not (console.is_interactive or console.is_jupyter):
        yield None
        return
    stage = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), stage
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda job: bar.update(task, completed=job.progress, description=stage_of(job))
