import random

import pytest

from urtrace.effects.kinds import Box
from urtrace.state.commands import Touch
from urtrace.state.grid import Grid
from urtrace.state.regions import Region, region_of


def some_touch(chance):
    writes, is_atomic, is_somewhere = (chance.random() < odds for odds in (0.6, 0.3, 0.15))
    start = chance.choice([0, chance.randrange(400)])
    if is_somewhere or chance.random() < 0.3:
        region = Region(start, start + chance.choice([1, 7, 64, 65, 128, 600]))
    else:
        pitch, height = chance.choice([16, 24]), chance.randrange(1, 5)
        box = Box("", chance.randrange(1, pitch + 4), height, chance.randrange(1, 4))
        box.row_pitch, box.slice_pitch = pitch, pitch * height + chance.choice([0, 5, pitch])
        region = region_of(box, start)
    return Touch(region, writes, is_atomic, is_somewhere)


@pytest.mark.parametrize("seed", range(10))
def test_no_conflict_is_overlooked(seed):
    chance, grid, earlier, conflicts = random.Random(seed), Grid(), [], 0
    for number in range(200):
        touch = some_touch(chance)
        hit = sum(1 << n for n, other in enumerate(earlier) if touch.conflict(other))
        assert hit & ~grid.near(touch) == 0
        conflicts += hit.bit_count()
        earlier.append(touch)
        grid.add(touch, 1 << number)
    assert conflicts > 1000
