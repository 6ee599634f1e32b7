import random

import pytest

from urtrace.state.overlaps import Overlaps
from urtrace.state.regions import Region


@pytest.mark.parametrize("seed", range(10))
def test_search_agrees_with_looking_at_every_range(seed):
    chance, index, kept = random.Random(seed), Overlaps(), {}

    def some_region():
        start = chance.randrange(-50, 2000)
        return Region(start, start + chance.randrange(1 << chance.choice([1, 4, 6, 9, 70])))

    for number in range(400):
        kept[number] = some_region()
        index.add(number, kept[number])
        if chance.random() < 0.4:
            index.remove(gone := chance.choice(list(kept)), kept.pop(gone))
        sought = some_region()
        met = [n for n, each in kept.items() if each.start < sought.end and sought.start < each.end]
        assert sorted(index.within(sought)) == met
    for number, region in kept.items():
        index.remove(number, region)
    assert not index
