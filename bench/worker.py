"""Runs a generator in a fresh process, so that an engine's crash, hang or chatter stays there."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

PATIENCE_SECONDS = 120.0


class WorkerError(Exception):
    """The generator raised, or its process crashed or hung."""


def _serve(pipe: "Connection[Any, Any]", generator: Callable[..., Iterator[Any]], arguments: tuple[Any, ...]) -> None:
    with Path(os.devnull).open("w") as sink:
        os.dup2(sink.fileno(), 1)
        os.dup2(sink.fileno(), 2)
    try:
        for value in generator(*arguments):
            pipe.send(value)
            pipe.recv()
    except Exception as error:  # Each engine has error types of its own.
        pipe.send(WorkerError(" ".join(str(error.__cause__ or error).split()) or type(error).__name__))


class Worker:
    """Runs up to the first `yield` at once, and from each to the next only when asked."""

    def __init__(self, generator: Callable[..., Iterator[Any]], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, generator, arguments), daemon=True)
        self._process.start()
        far_end.close()
        self._paused = False

    def next(self, patience: float = PATIENCE_SECONDS) -> Any:
        try:
            if self._paused:
                self._pipe.send(None)
            if not self._pipe.poll(patience):
                raise WorkerError(f"no answer in {patience:g} s")
            value = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            status = self._process.exitcode or 0
            cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            raise WorkerError(f"crashed ({cause})") from None
        self._paused = True
        if isinstance(value, WorkerError):
            raise value
        return value

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _once(function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    yield function(*arguments)


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function in a process of its own."""
    with Worker(_once, function, *arguments) as worker:
        return worker.next()
