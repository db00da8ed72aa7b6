"""Limits on input. Each lies above anything real, and input past one is refused by name."""

from gpuperf_widgets.errors import ProfileError

#: One length-prefixed entry of a binary report. Compiled code is skipped unread and is exempt.
ENTRY_BYTES = 256 << 20
#: Launches times metrics, in one file.
CELLS = 500_000_000


def check(name: str, what: str, found: int, limit: int) -> None:
    """Refuse input that is over a limit."""
    if found > limit:
        raise ProfileError(f"{name}: {what} is {found:,}, over the limit of {limit:,}.")
