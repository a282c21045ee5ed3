"""The progress bar of a map. It is drawn on sys.stderr, which is also what a notebook shows."""

import sys
import time

_COLUMNS = 30
_SECONDS_PER_DRAW = 0.1


class Bar:
    """Counts finished items. Without a total there is only the count. The last line stays."""

    def __init__(self, total: int | None) -> None:
        self._total = total
        self._start = self._drawn_at = time.monotonic()
        self._width = self._done = 0
        self._draw()

    def _draw(self, end: str = "") -> None:
        self._drawn_at = time.monotonic()
        line = f"{self._done:,} items"
        if self._total:
            done = min(self._done, self._total)
            bar = ("#" * (_COLUMNS * done // self._total)).ljust(_COLUMNS, "-")
            line = f"[{bar}] {100 * done // self._total:3}%  {self._done:,} of {self._total:,}"
        line += f"  {self._drawn_at - self._start:.1f} s"
        self._width = max(self._width, len(line))
        print(f"\r{line:{self._width}}", end=end, file=sys.stderr, flush=True)

    def update(self, done: int) -> None:
        self._done = done
        if time.monotonic() >= self._drawn_at + _SECONDS_PER_DRAW:
            self._draw()

    def close(self) -> None:
        self._draw("\n")
