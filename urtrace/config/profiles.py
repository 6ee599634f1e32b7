"""Profiles: loads a built-in one, with a project's urtrace.yaml on top."""

import glob
import importlib.resources
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from urtrace.config.forced_failure import forced_failures
from urtrace.config.gpus import built_in_files, load_gpu
from urtrace.config.settings import Config, ConfigFile, Settings
from urtrace.config.spelling import suggestion, unknown
from urtrace.config.suppression import Suppression
from urtrace.config.yaml_file import Document, Keys
from urtrace.files.paths import real_path, start_of, working_folder
from urtrace.terminal.errors import InputError

PROFILES = ("default", "strict", "deep", "calls", "advice", "trace")
BASELINE_HEADING = (
    "# Written by `urtrace --write-baseline`, which keeps a reason that you have edited."
)
_MAX_MEBIBYTES, _MAX_BASELINE_MEBIBYTES = 2, 256
_MAX_NAME = 4096
_FILE_NAMES = ("urtrace.yaml", "urtrace.yml", ".urtrace.yaml", ".urtrace.yml")
_BUILT_IN = Path(str(importlib.resources.files("urtrace.configs")))


def find_config(start: Path) -> Path | None:
    """The nearest urtrace.yaml, in this folder or above it."""
    for folder in (start, *start.parents):
        for path in filter(os.path.isfile, (folder / name for name in _FILE_NAMES)):
            # A config can run code, and anyone may leave a file in /tmp.
            if path.stat().st_uid == os.geteuid() or not folder.stat().st_mode & stat.S_IWOTH:
                return path
    return None


def load_profile(name: str) -> Config:
    return load_config(profile=name)


def load_config(
    path: Path | None = None,
    profile: str | None = None,
    baseline: Path | None = None,
    flags: Mapping[str, Any] = {},
    unread: Path | None = None,
    note_input: Callable[[Path], None] = lambda path: None,
) -> Config:
    """From weakest to strongest: the default profile, the file, the named profile, the flags.

    `unread` is a baseline that is about to be written, and so is left out. `note_input` is told
    of every file that is read.
    """
    written = real_path(unread) if unread else None
    # If that file is not a baseline, it is still read, so the caller can refuse to overwrite it.
    is_ours = written and (has_baseline_heading(written) or not os.path.exists(written))
    seen = {written} if written and is_ours else set()
    chosen = list(_with_bases(_BUILT_IN / f"{profile or 'default'}.yaml", seen, False))
    project = list(_with_bases(path, seen, bool(profile))) if path else []
    documents = [*chosen[:-1], *project, chosen[-1]] if profile else [*chosen, *project]
    named = [each for each in documents if "baseline" in each.values]
    if named and not baseline:
        baseline = _path_in(named[-1], ("baseline",), named[-1].values["baseline"])
        if real_path(baseline) != written and not os.path.exists(baseline):
            cure = "Write it with --write-baseline."
            raise named[-1].error(("baseline",), f"there is no file {baseline}. {cure}")
    if baseline and real_path(baseline) not in {*seen, written}:
        documents.append(read_baseline(baseline))

    rule_files = _rule_files(documents)
    for file in (*(document.path for document in documents), *rule_files):
        note_input(file)
    config = Config()
    config.known_rules.add_own_rules(rule_files)
    for document in documents:
        config = _overlaid(config, document)
    config = structs.replace(config, **flags)
    naming = [each for each in documents if "gpu" in each.values and "gpu" not in flags]
    return _with_gpu(config, naming[-1] if naming else None, note_input) if config.gpu else config


def _with_gpu(
    config: Config, naming: Document | None, note_input: Callable[[Path], None]
) -> Config:
    """A GPU's file is relative to the config that names it, or else to the working folder."""
    name, folder = config.gpu or "", naming.path.parent if naming else working_folder()
    try:
        gpu = load_gpu(name, folder)
    except InputError as error:
        raise naming.error(("gpu",), str(error)) if naming else error from None
    if name.strip().lower() not in built_in_files():
        note_input(path := real_path(folder / os.path.expanduser(name)))
        name = str(path)
    if config.sub_group_size and config.sub_group_size not in gpu.sub_group_sizes:
        sizes = ", ".join(map(str, gpu.sub_group_sizes))
        raise InputError(
            f"{gpu.name} has no sub-groups of {config.sub_group_size}. Choose from {sizes}."
        )
    return structs.replace(config, gpu=name, played_gpu=gpu)


class _Baseline(Struct):
    suppressions: tuple[Suppression, ...] = ()


def read_baseline(path: Path) -> Document:
    return Document(path, _Baseline, _MAX_BASELINE_MEBIBYTES)


def has_baseline_heading(path: Path) -> bool:
    return BASELINE_HEADING.encode() in start_of(path)


def _with_bases(path: Path, seen: set[Path], skips_profiles: bool) -> Iterator[Document]:
    """The files that this one extends, and then itself. Each is read once, so cycles end."""
    if real_path(path) in seen:
        return
    seen.add(real_path(path))
    limit = _MAX_BASELINE_MEBIBYTES if has_baseline_heading(path) else _MAX_MEBIBYTES
    document = Document(path, ConfigFile, limit)
    for index, name in enumerate(document.values.get("extends", ())):
        if name.lower() in PROFILES:
            if not skips_profiles:
                yield from _with_bases(_BUILT_IN / f"{name.lower()}.yaml", seen, False)
        else:
            base = _file_named(document, ("extends", index), name, seen, PROFILES)
            yield from _with_bases(base, seen, skips_profiles)
    yield document


def _path_in(document: Document, keys: Keys, name: str) -> Path:
    if "\0" in name or len(name) > _MAX_NAME:
        raise document.error(keys, "no file can have this name.")
    return document.path.parent / os.path.expanduser(name)


def _file_named(
    document: Document, keys: Keys, name: str, seen: set[Path], others: tuple[str, ...] = ()
) -> Path:
    path = _path_in(document, keys, name)
    if os.path.isfile(path) or real_path(path) in seen:
        return path
    beside = glob.glob(f"*{glob.escape(path.suffix)}", root_dir=document.path.parent)
    valid = [*others, *(sorted(set(beside) - {document.path.name}) if path.suffix else ())]
    cure = suggestion(name, valid) if valid else "Name it relative to this file."
    raise document.error(keys, f"there is no {'profile or ' * bool(others)}file {name}. {cure}")


def _rule_files(documents: list[Document]) -> list[Path]:
    return [
        _file_named(document, ("rule_files", index), name, set())
        for document in documents
        for index, name in enumerate(document.values.get("rule_files", ()))
    ]


def _overlaid(config: Config, document: Document) -> Config:
    values = document.values

    def rules_named(pattern: str, *keys: str | int) -> set[str]:
        if found := config.rules_named(pattern):
            return found
        raise document.error(keys, unknown("rule or family", pattern, config.rule_names()))

    changes = {name: values[name] for name in Settings.__struct_fields__ if name in values}
    for name in changes.keys() & {"log", "limits", "deep_checks"}:
        changes[name] = structs.replace(getattr(config, name), **changes[name])

    try:
        forced_failures(values.get("fail", ()))
    except InputError as error:
        raise document.error(("fail",), str(error)) from error

    levels = dict(config.levels)
    # The level given to a rule overrides that of its family, whichever comes first in the file.
    for name in sorted(values.get("rules", ()), key=config.known_rules.families.__contains__):
        levels |= dict.fromkeys(rules_named(name, "rules", name), values["rules"][name])

    suppressions = dict(config.suppressions)
    is_built_in = document.path.parent == _BUILT_IN
    for index, entry in enumerate(values.get("suppressions", ())):
        keys = "suppressions", index
        if entry == Suppression(reason=entry.reason):
            raise document.error(keys, "this entry would hide everything. Add a rule or a place.")
        rules_named(entry.rule, *keys, "rule")
        suppressions.setdefault(entry, None if is_built_in else document.place(keys))
    return structs.replace(config, **changes, levels=levels, suppressions=suppressions)
