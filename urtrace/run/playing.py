"""Playing a GPU: tells the shim what the CPU device is to answer, and the state which GPU it is."""

import os
from array import array
from pathlib import Path

import msgspec

from urtrace.api.registry import APIS
from urtrace.config.settings import Config
from urtrace.device.gpu import INTEL
from urtrace.terminal.errors import InputError
from urtrace.trace.protocol import PlayedAnswer, PlayedDevice, PlayRequest, packed
from urtrace.trace.records import Played, Request


def played_record(config: Config, whole_sub_groups: int = 0) -> Played:
    gpu = msgspec.json.encode(config.played_gpu) if config.played_gpu else b""
    return Played(os.fsencode(Path(config.gpu or "").name), gpu, whole_sub_groups)


def play(config: Config, sent: Request) -> tuple[bytes, Played]:
    """The reply to the shim, and the record that says what is played."""
    request = msgspec.msgpack.decode(sent.data, type=PlayRequest)
    api = APIS[request.api.decode()]
    answers = {query: answer for query, answer in request.answers if answer}
    try:
        made = api.play(config.played_gpu, config.sub_group_size or 0, answers)
    except InputError as error:
        return packed(PlayedDevice(str(error).encode())), played_record(config)
    differing = made.answers_to_adapters.items() - made.answers.items()
    rows = [PlayedAnswer(query, True, value) for query, value in differing]
    rows += (PlayedAnswer(query, False, value) for query, value in made.answers.items())
    limits = made.device.limits
    device = PlayedDevice(
        b"",
        made.device.vendor_id == INTEL,
        made.sub_group_size,
        limits.work_group_size,
        array("Q", limits.work_item_sizes).tobytes(),
        array("Q", limits.work_groups or ()).tobytes(),
        made.prelude.encode(),
        made.options.encode(),
        len(rows),
    )
    return packed(device, *rows), played_record(config, made.sub_group_size * request.is_pocl)
