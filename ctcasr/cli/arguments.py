"""A command line as overrides, files and Hydra's options.

Hydra's own parser is not used, as it takes no files and fails on Python 3.14.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from ctcasr.config.values import Overrides, is_hydras
from ctcasr.errors import InputError, require

_SETTING = re.compile(r"\+{0,2}((?:hydra/)?[A-Za-z_][\w.-]*)=(.*)", re.DOTALL)
_DELETION = re.compile(r"(~(?:hydra/)?[A-Za-z_][\w.-]*)(=.*)?", re.DOTALL)
_SHORT = {"-m": "--multirun", "-c": "--cfg", "-p": "--package", "-cd": "--config-dir"}


@dataclass
class Arguments:
    overrides: Overrides = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    multirun: bool = False
    resolve: bool = False
    cfg: str | None = None
    package: str | None = None
    config_dir: str | None = None

    @classmethod
    def parse(cls, words: list[str]) -> Arguments:
        arguments, waiting = cls(), iter(words)
        for word in waiting:
            option, equals, value = _SHORT.get(word, word).partition("=")
            name = option[2:].replace("-", "_")
            if word == "-" or os.path.lexists(word):
                arguments.files.append(word)
            elif setting := _SETTING.fullmatch(word):
                arguments.overrides[option if is_hydras(option) else setting[1]] = setting[2]
            elif deletion := _DELETION.fullmatch(word):
                arguments.overrides[deletion[1]] = ""
            elif not word.startswith("-"):
                arguments.files.append(word)
            elif option in ("--multirun", "--resolve") and not equals:
                setattr(arguments, name, True)
            elif option in ("--cfg", "--package", "--config-dir"):
                setattr(arguments, name, value if equals else next(waiting, ""))
                require(bool(getattr(arguments, name)), option, "followed by its value")
            else:
                raise InputError(f"There is no option {word}. Settings are KEY=VALUE: see --help.")
        require(arguments.cfg in (None, "job", "hydra", "all"), "--cfg", "job, hydra or all")
        if not arguments.cfg and (arguments.resolve or arguments.package):
            raise InputError("--resolve and --package go with --cfg job.")
        return arguments

    def refuse_files(self) -> None:
        if self.files:
            raise InputError(
                f"{self.files[0]!r} is not a setting. Write each as KEY=VALUE, with no space "
                "around the sign, and put a path that has spaces in quotes."
            )
