import random

import pytest

from urtrace.effects.kinds import Box
from urtrace.geometry.footprints import Certainty, Footprint
from urtrace.geometry.index import Cells, FootprintIndex
from urtrace.geometry.regions import Region


def some_touch(chance):
    writes, is_atomic, is_somewhere = (chance.random() < odds for odds in (0.6, 0.3, 0.15))
    start = chance.choice([0, chance.randrange(400)])
    if is_somewhere or chance.random() < 0.3:
        region = Region(start, start + chance.choice([1, 7, 64, 65, 128, 600]))
    else:
        pitch, height = chance.choice([16, 24]), chance.randrange(1, 5)
        box = Box("", chance.randrange(1, pitch + 4), height, chance.randrange(1, 4))
        box.row_pitch, box.slice_pitch = pitch, pitch * height + chance.choice([0, 5, pitch])
        region = box.region_at(start)
    return Footprint(
        region, writes, is_atomic, Certainty.SOMEWHERE if is_somewhere else Certainty.EXACT
    )


@pytest.mark.parametrize("seed", range(10))
def test_no_conflict_is_overlooked(seed):
    chance, grid, earlier, conflicts = random.Random(seed), FootprintIndex(), [], 0
    for number in range(200):
        touch = some_touch(chance)
        hit = sum(1 << n for n, other in enumerate(earlier) if touch.conflict(other))
        assert hit & ~grid.near(touch) == 0
        conflicts += hit.bit_count()
        earlier.append(touch)
        grid.add(touch, 1 << number)
    assert conflicts > 1000


@pytest.mark.parametrize("seed", range(10))
def test_search_agrees_with_looking_at_every_range(seed):
    chance, index, kept = random.Random(seed), Cells(frozenset()), {}

    def some_region():
        start = chance.randrange(-50, 2000)
        return Region(start, start + 1 + chance.randrange(1 << chance.choice([1, 4, 6, 9, 70])))

    for number in range(400):
        kept[number] = some_region()
        index.add(kept[number].start, kept[number].end, {number})
        if chance.random() < 0.4:
            region = kept.pop(gone := chance.choice(list(kept)))
            index.remove(region.start, region.end, {gone})
        sought = some_region()
        met = [n for n, each in kept.items() if each.start < sought.end and sought.start < each.end]
        assert set(met) <= index.near(sought.start, sought.end) <= set(kept)
    for number, region in kept.items():
        index.remove(region.start, region.end, {number})
    assert not index
