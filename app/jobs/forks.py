"""The fork server behind jobs' processes. Forking the service would copy its locks and connections."""

import multiprocessing
import multiprocessing.forkserver

context = multiprocessing.get_context("forkserver")


def start_early() -> None:
    """Let the fork server do its imports while this process does its own."""
    context.set_forkserver_preload(["steelyard.app.jobs.preload"])
    multiprocessing.forkserver.ensure_running()
