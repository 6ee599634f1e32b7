import random

from urtrace.effects.kinds import Box
from urtrace.geometry.regions import strided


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
        met = one.region_at(0).meets(other.region_at(0))
        assert list(met[:1]) == sorted(bytes_of(one) & bytes_of(other))[:1], (one, other)


def test_a_meeting_after_millions_of_rows_is_found():
    pitch = 5_000_000
    one = Box("", 1, 1 << 30, row_pitch=pitch).region_at(0)
    other = Box("", 1, 1 << 30, row_pitch=pitch + 1).region_at(1)
    assert one.meets(other).start == pitch * pitch


def test_a_region_gives_back_the_rows_and_slices_that_it_was_made_of():
    for repeats in ((), ((8, 3),), ((8, 3), (25, 2)), ((5, 2), (1000, 7))):
        region = strided(-16, 4, repeats).moved(100)
        assert (region.start, region.row_size, region.repeats) == (84, 4, repeats)
