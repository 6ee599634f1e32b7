"""Properties of objects: the sizes of buffers and images, and what queries have answered."""

from msgspec import Struct

from urtrace.effects.images import extents, pixel_bytes
from urtrace.effects.kinds import Answer, Handle, NewBuffer, NewContext, NewImage, Peer, Query
from urtrace.state.model import Object
from urtrace.state.objects.handles import Objects
from urtrace.trace.call import Call

_ALL_OF_IT = (0, (1 << 64) - 1)  # sizes that stand for all of some external memory


class Properties(Struct):
    _objects: Objects
    peers: set[tuple[Handle, Handle]] = set()  # devices that may use the second's memory
    asked: set[Query] = set()  # of any object
    answers: int = 0  # how many queries have given a new answer

    def is_known(self, answer: Answer) -> bool:
        obj, find = self._objects.live.get(answer.handle), self._objects.find
        return not obj or obj.answer(answer.query, find(answer.about)) == answer.decoded

    def remember(self, answer: Answer, call: Call) -> None:
        if not self.is_known(answer):
            obj = self._objects.live[answer.handle]
            obj = (obj.adapter or obj) if answer.query == "backend" else obj
            obj.answers = obj.answers or {}
            obj.answers[answer.query, self._objects.find(answer.about)] = answer.decoded
            self.asked.add(answer.query)
            self.answers += answer.query != "backend"

    def set_peer(self, peer: Peer, call: Call) -> None:
        (self.peers.add if peer.is_enabled else self.peers.discard)((peer.device, peer.peer))

    def describe_context(self, new: NewContext, call: Call) -> None:
        self._objects.live[new.context].devices = [*map(self._objects.find, new.devices)]

    def describe_buffer(self, buffer: Object, new: NewBuffer) -> None:
        parent = self._objects.find(new.part_of)
        buffer.size = None if new.size in _ALL_OF_IT else new.size
        buffer.flags = new.flags or (parent.flags if parent else frozenset())
        is_kept = new.keeps_host_memory and not new.is_external
        buffer.host_pointer, buffer.is_coherent = new.host_pointer * is_kept, new.is_coherent
        buffer.part_of = (parent.place[0], parent.place[1] + new.offset) if parent else None
        if parent:
            parent.outlives_handle = True

    def describe_image(self, image: Object, new: NewImage) -> None:
        image.image, parent = new, self._objects.find(new.part_of)
        if not parent:
            return
        parent.outlives_handle = True
        if parent.image:  # in another channel order, unless it is one plane of a planar image
            if extents(parent.image) == extents(new) and pixel_bytes(parent.image):
                image.part_of, image.size = parent.place, parent.size
                new.row_pitch = parent.image.row_pitch
        elif row := new.width * pixel_bytes(new):
            rows = new.height if new.type == "2d" else 1
            image.part_of, image.size = parent.place, (rows - 1) * (new.row_pitch or row) + row
