"""The errors and the warning that this package raises."""

from __future__ import annotations

import os
import warnings
from sys import _getframe

_PACKAGE = os.path.dirname(__file__)  # importing pathlib would slow `gpuperf --help`


class ProfileError(ValueError):
    """The input cannot be read or used, or a recording failed. The message names the cause."""


class NotAProfile(ProfileError):
    """The file is of some other kind. In a folder or an archive, such a file is passed over."""


class MissingMetric(KeyError):
    """A metric was not recorded and cannot be derived. The message says what to collect.

    Attributes
    ----------
    cause : str
        What is missing. Where there is no command, this is the whole message.
    advice : str
        The words that lead up to the command, such as ``"Collect them with:"``, or ``""``.
    command : str
        The command or the settings that would record what is missing, or ``""``.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self.cause, self.advice, self.command = str(self), "", ""

    @classmethod
    def with_command(
        cls, cause: str, command: str, advice: str = "Collect them with:"
    ) -> MissingMetric:
        """Return an error whose message is the cause, then the advice, then the command."""
        error = cls(f"{cause} {advice} {command}")
        error.cause, error.advice, error.command = cause, advice, command
        return error

    def __str__(self) -> str:
        # KeyError would print the message as a repr, quotes and escapes included.
        return str(self.args[0]) if self.args else ""


class ProfileWarning(UserWarning):
    """A result was produced, but part of the input was missing or left out."""


class OnlyDurations(ProfileWarning):
    """A trace has no counters. That is as expected where it is opened to be joined to some."""


def warn(message: str, category: type[ProfileWarning] = ProfileWarning) -> None:
    """Issue a `ProfileWarning` that points at the caller's line, outside this package."""
    level, frame = 1, _getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def printable(text: object) -> str:
    """Make text from a profile safe for a terminal, which would act on control characters."""
    return "".join(map(_printable_character, str(text)))


def _printable_character(character: str) -> str:
    if character.isprintable() or character == "\n":
        return character
    return character.encode("unicode_escape").decode("ascii")
