"""Progress of long work, on standard error. Silent unless the caller asks with `shown`."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from softlabel._text import printable

_enabled = ContextVar("progress_enabled", default=False)
_abandoned: ContextVar[threading.Event | None] = ContextVar("work_abandoned", default=None)
_QUIET_START_SECONDS = 1.0
_LOG_EVERY_SECONDS = 10.0
_SECONDS_TO_JUDGE_BY, _SECONDS_WORTH_A_NOTICE = 3.0, 60.0
_SECONDS_THAT_DWARF_A_START = 180.0


@contextmanager
def shown(enabled: bool = True) -> Iterator[None]:
    """Show, or hide, the progress of the work done inside the block."""
    token = _enabled.set(enabled)
    try:
        yield
    finally:
        _enabled.reset(token)


def say(line: str) -> None:
    """Tell of a step that was taken, if progress is shown."""
    if _enabled.get():
        print(printable(line), file=sys.stderr)


def stop_when(abandoned: threading.Event) -> None:
    """End this thread's work at its next step after the event. Ctrl-C reaches only the main one."""
    _abandoned.set(abandoned)


def _stop_if_abandoned(steps: int = 1) -> None:
    abandoned = _abandoned.get()
    if abandoned is not None and abandoned.is_set():
        raise KeyboardInterrupt


@contextmanager
def track(
    description: str, total: int | None = None, done: int = 0, lap: int = 1
) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1)`. Only the outermost piece of work is shown, and only if slow.

    `done` steps were finished earlier, and say nothing about the speed. Where steps differ, `lap`
    is how many of them make one round of like work. The first round then also pays for starting.
    """
    if not _enabled.get():
        yield _stop_if_abandoned
        return
    with ExitStack() as stack:
        stack.enter_context(shown(False))
        yield _Display(stack, description, total, done, lap).advance


class _Display:
    """A bar on a terminal, and otherwise a line now and then. Long work is announced on both."""

    def __init__(
        self, stack: ExitStack, description: str, total: int | None, done: int, lap: int
    ) -> None:
        self.stack, self.description, self.total = stack, description, total
        self.done = self.done_before = done
        self.started = self.logged = time.monotonic()
        self.lap, self.lap_ends = lap, [self.started]
        self.announced = False
        self.draw: Callable[[int], None] | None = None

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        now = time.monotonic()
        spent, left = now - self.started, self._seconds_left(now)
        if left and not self.announced and spent + left > _SECONDS_WORTH_A_NOTICE:
            self.announced, self.logged = True, now
            print(f"Note: This will take {_roughly(left)} more.", file=sys.stderr)
        if not sys.stderr.isatty():
            if now - self.logged > _LOG_EVERY_SECONDS:
                self.logged = now
                count = f"of {self.total:,}" if self.total else "so far"
                outlook = f", {_roughly(left)} left" if left else ""
                print(f"{self.description}: {self.done:,} {count}{outlook}", file=sys.stderr)
        elif spent > _QUIET_START_SECONDS:
            self.draw = self.draw or _open_bar(self.stack, self.description, self.total)
            self.draw(self.done)

    def _seconds_left(self, now: float) -> float | None:
        spent, steps = now - self.started, self.done - self.done_before
        if self.lap > 1 and steps >= self.lap * len(self.lap_ends):
            self.lap_ends.append(now)
        if not self.total or not steps or spent < _SECONDS_TO_JUDGE_BY:
            return None
        if self.lap > 1:  # the later half of the rounds
            ends = self.lap_ends[(len(self.lap_ends) - 1) // 2 :]
            spent, steps = ends[-1] - ends[0], self.lap * (len(ends) - 1)
            if len(self.lap_ends) < 3 and spent < _SECONDS_THAT_DWARF_A_START:
                return None
        return spent / steps * max(self.total - self.done, 0)


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"about {max(round(seconds / 10), 1) * 10} seconds"
    if seconds < 90 * 60:
        return f"about {round(seconds / 60)} minutes"
    return f"about {round(seconds / 3600)} hours"


def _open_bar(stack: ExitStack, description: str, total: int | None) -> Callable[[int], None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = stack.enter_context(bar).add_task(escape(description), total=total)
    return lambda done: bar.update(task, completed=done)
