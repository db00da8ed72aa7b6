"""A progress bar that appears only when a read takes long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

QUIET_SECONDS = 2.0


@contextmanager
def progress(name: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the bytes read so far."""
    bar: Any = None
    due = time.monotonic() + QUIET_SECONDS

    def advance_to(position: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(position - bar.n)
        elif time.monotonic() >= due:
            from tqdm import tqdm

            bar = tqdm(
                desc=name, total=total, initial=position, unit="B", unit_scale=True, leave=False
            )

    try:
        yield advance_to
    finally:
        if bar is not None:
            bar.close()
