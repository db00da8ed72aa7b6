"""The command line's reference, from its parsers."""

import argparse
import re
import textwrap

from gpuperf_widgets import cli

_WIDTH = 80


def _parser(name: str) -> argparse.ArgumentParser:
    (commands,) = cli._parser([name])._subparsers._group_actions
    return commands.choices[name]


def _arguments(name: str) -> list[argparse.Action]:
    """List a command's arguments in the order in which they are typed."""
    shown = [action for action in _parser(name)._actions if action.help != argparse.SUPPRESS]
    actions = [action for action in shown if action.dest != "help"]
    return sorted(actions, key=lambda a: (a.nargs == argparse.REMAINDER, bool(a.option_strings)))


def _spelt(action: argparse.Action, flags: list[str]) -> str:
    """Write an argument as it is typed. argparse's own usage differs between Python versions."""
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    if action.nargs in ("+", "*", argparse.REMAINDER):
        value += "..."
    return " ".join(filter(None, [", ".join(flags), "" if action.nargs == 0 else value]))


def _synopsis(name: str) -> str:
    words = []
    for action in _arguments(name):
        word = _spelt(action, action.option_strings[:1]).replace(" ", "\0")
        words.append(f"[{word}]" if action.option_strings and not action.required else word)
    line = " ".join(["gpuperf", name, *words])
    wrapped = textwrap.fill(line, _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    return wrapped.replace("\0", " ")


def synopses() -> str:
    """Write a section for each command. The site puts `options` in place of its last line."""
    return "\n\n".join(
        f"## gpuperf {name}\n\n{_parser(name).description}\n\n"
        f"```text\n{_synopsis(name)}\n```\n\n<!--options:{name}-->"
        for name in cli._COMMANDS
    )


def options(name: str) -> str:
    """Write what `--help` says of each of a command's arguments, as a definition list."""
    entries = []
    for action in _arguments(name):
        meaning = (action.help or "default: %(default)s") % vars(action)
        entries.append(f"`{_spelt(action, action.option_strings)}`\n: {_markdown(meaning)}")
    return "\n\n".join(entries)


def _markdown(text: str) -> str:
    """Set flags as code, and keep Markdown from reading anything else as markup."""
    return re.sub(r"(--[\w='-]+)|[*_<`]", lambda m: f"`{m[1]}`" if m[1] else f"\\{m[0]}", text)
