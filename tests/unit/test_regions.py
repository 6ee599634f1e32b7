import random

from urtrace.effects.kinds import Box
from urtrace.state.memory.regions import region_of


def random_box(chance):
    width, height, depth = chance.randint(1, 3), chance.randint(1, 30), chance.choice([1, 1, 2, 5])
    row = width + chance.randint(0, 40)
    return Box("", width, height, depth, chance.randrange(200), (0, 0, 0), row, row * height + 7)


def bytes_of(box):
    rows = (
        y * box.row_pitch + z * box.slice_pitch for y in range(box.height) for z in range(box.depth)
    )
    return {box.offset + row + x for row in rows for x in range(box.width)}


def test_regions_meet_at_their_first_common_byte():
    chance = random.Random(1)
    for _ in range(5000):
        one, other = random_box(chance), random_box(chance)
        met = region_of(one, 0).meets(region_of(other, 0))
        assert list(met[:1]) == sorted(bytes_of(one) & bytes_of(other))[:1], (one, other)


def test_a_meeting_after_millions_of_rows_is_found():
    pitch = 5_000_000
    one = region_of(Box("", 1, 1 << 30, row_pitch=pitch), 0)
    other = region_of(Box("", 1, 1 << 30, row_pitch=pitch + 1), 1)
    assert one.meets(other).start == pitch * pitch
