"""The played GPU: the one that the CPU device plays in this process, if any."""

import os

import msgspec

from urtrace.device.gpu import Gpu
from urtrace.trace.records import Played


class PlayedGpu(msgspec.Struct):
    name: str = ""  # that the user gave it by
    gpu: Gpu | None = None  # as its file has it, with what the CPU cannot run
    whole_sub_groups: int = 0  # their size, if the driver cannot run one that is not full

    def note(self, played: Played, call: object) -> None:
        self.name, self.whole_sub_groups = os.fsdecode(played.name), played.whole_sub_groups
        self.gpu = msgspec.json.decode(played.gpu, type=Gpu) if played.gpu else None
