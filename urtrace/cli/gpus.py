"""The `gpus` command: lists the GPUs that the CPU can play, shows one, or describes a real one."""

import sys
import textwrap
from pathlib import Path

import click

from urtrace.api.registry import APIS
from urtrace.api.support import DeviceType
from urtrace.config.gpu_text import fitted, gpu_text
from urtrace.config.gpus import built_in_gpus, load_gpu
from urtrace.device.gpu import Gpu
from urtrace.terminal.errors import InputError
from urtrace.terminal.github_commands import escaped
from urtrace.terminal.screen import Terminal
from urtrace.terminal.text import counted, printable
from urtrace.terminal.units import size

_NEVER_PLAYED = "Matrix engines, ESIMD and sub-devices are never played."
_HEADINGS = "GPU", "group", "local", "arguments", "allocation", "sub-groups", "fp64", "name"
_LONG_LISTS = {"extensions": "extension", "language_features": "language feature"}
_COMMENT_WIDTH = 98


@click.command("gpus")
@click.argument("name", metavar="[NAME | FILE]", required=False)
@click.option("--describe", is_flag=True, help="Print the file of this machine's GPU, for --gpu.")
@click.option(
    "--device",
    type=click.IntRange(min=0),
    metavar="NUMBER",
    help="Which GPU to describe, if the machine has different ones.",
)
def command(name: str | None, describe: bool, device: int | None) -> None:
    """List the GPUs that --gpu can play, or show one in full."""
    if describe and name is not None:
        raise InputError(
            "--describe takes no name. Choose among several GPUs with --device NUMBER."
        )
    if device is not None and not describe:
        raise InputError("--device chooses the GPU for --describe. Add --describe.")
    if describe:
        click.echo(gpu_text(fitted(_chosen(_devices("GPU"), device))), nl=False)
    elif name is not None:
        _show(load_gpu(name, Path()))
    else:
        _list(Terminal(sys.stdout))


def _devices(device_type: DeviceType) -> list[Gpu]:
    return [device for api in APIS.values() for device in api.devices(device_type)]


def _chosen(gpus: list[Gpu], number: int | None) -> Gpu:
    if number is None and all(gpu == gpus[0] for gpu in gpus):
        return gpus[0]
    if number is not None and number < len(gpus):
        return gpus[number]
    choices = "; ".join(f"--device {at} for {gpu.name}" for at, gpu in enumerate(gpus))
    raise InputError(f"this machine has {counted(len(gpus), 'GPU')}. Give {choices}.")


def _player() -> tuple[Gpu | None, str]:
    """The CPU device that would play, and the heading for what it leaves out."""
    try:
        cpu = _devices("CPU")[0]
    except InputError as error:
        return None, f"urtrace cannot tell what is left out here, since {printable(str(error))}"
    return cpu, f"Left out by this machine's CPU device, {printable(cpu.name)}:"


def _list(terminal: Terminal) -> None:
    gpus = built_in_gpus()
    rows = [_HEADINGS, *(_row(name, gpu) for name, gpu in gpus.items())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        terminal.add_whole(terminal.paint("emphasis", line) if row is _HEADINGS else line)
    cpu, heading = _player()
    terminal.add_heading(heading)
    if cpu:
        for name, gpu in gpus.items():
            terminal.add(f"{name:{widths[0]}}  {_briefly_left_out(gpu, cpu)}", widths[0] + 2)
    terminal.add("")
    terminal.add(f"{_NEVER_PLAYED} `urtrace gpus NAME` shows one GPU in full.", 0)
    terminal.flush()


def _row(name: str, gpu: Gpu) -> tuple[str, ...]:
    limits = gpu.limits
    return (
        name,
        str(limits.work_group_size),
        size(limits.local_memory),
        f"{limits.argument_bytes}B",
        size(limits.allocation),
        " ".join(map(str, gpu.sub_group_sizes)),
        "yes" if "fp64" in gpu.features else "no",
        gpu.name,
    )


def _briefly_left_out(gpu: Gpu, cpu: Gpu) -> str:
    parts = [
        counted(len(missing.split()), _LONG_LISTS[key])
        if key in _LONG_LISTS
        else f"{key.removeprefix('limits.')}: {missing}"
        for key, missing in gpu.left_out_by(cpu)
    ]
    return "; ".join(parts) or "nothing"


def _show(gpu: Gpu) -> None:
    """What is left out is in comments, so that the output can be saved as a GPU's file."""
    cpu, heading = _player()
    notes = [heading]
    if cpu:
        notes += [f"  {key}: {missing}" for key, missing in gpu.left_out_by(cpu)] or ["  nothing"]
    click.echo(gpu_text(gpu))
    for note in (*notes, _NEVER_PLAYED):
        for line in textwrap.wrap(note, _COMMENT_WIDTH, subsequent_indent="    "):
            click.echo(escaped(f"# {line}"))
