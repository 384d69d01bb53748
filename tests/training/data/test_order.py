import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from training.data import order
from training.data.order import ShardSpan, windows
from training.data.synthetic import synthesize

SHARD = 2**17


def shards(count):
    return [ShardSpan(index, 2600, SHARD - 2600) for index in range(count)]


def size_of(window):
    return sum(block.size for block in window.blocks)


@settings(max_examples=30)
@given(st.lists(st.integers(0, SHARD), max_size=80), st.integers(0, 2**63), st.integers(0, 2))
def test_windows_are_bounded_and_hold_each_position_once(sizes, seed, epoch):
    spans = [ShardSpan(index, 7, size) for index, size in enumerate(sizes)]
    found = windows(spans, seed, epoch)
    ends = list(itertools.accumulate(map(size_of, found), initial=0))
    assert [*(window.start for window in found), sum(sizes)] == ends
    assert all(size_of(window) < order.WINDOW + order.BLOCK for window in found)
    reached = [7] * len(sizes)
    for block in sorted(block for window in found for block in window.blocks):
        assert block.first == reached[block.shard]
        reached[block.shard] += block.size
    assert reached == [7 + size for size in sizes]


def test_ten_million_positions_start_small_and_mix_well():
    first, second, third = (windows(shards(75), 0, epoch) for epoch in range(3))
    assert [round(size_of(window) / 1e6, 1) for window in first] == [0.3, 0.5, 1, 2.1, 2.9, 2.8]
    assert [round(size_of(window) / 1e6, 1) for window in second] == [3.2] * 3
    assert all(len({block.shard for block in window.blocks}) > 67 for window in second)
    # Blocks that were together in one epoch meet in the next no oftener than by chance.
    assert 0.25 < len({*second[0].blocks} & {*third[0].blocks}) / len(second[0].blocks) < 0.42
    assert len({window.seed for window in first}) == len(first)


def test_a_small_dataset_is_shuffled_whole():
    [window] = windows(shards(4), 5, 0)
    assert (window.seed, window.blocks) == (5, sorted(window.blocks))


@pytest.mark.usefixtures("small_shards", "small_windows")
def test_any_batch_can_be_made_directly_even_across_windows(tmp_path):
    dataset = synthesize(str(tmp_path), 3000)

    def planes(start, size):
        positions, _ = dataset.split(0)
        return positions.batch("planes", seed=3, epoch=0, start=start, size=size)["planes"]

    whole = planes(0, 10**9)
    steps = [planes(start, 190) for start in range(0, dataset.positions + 190, 190)]
    assert np.array_equal(np.concatenate(steps), whole)
    assert len(whole) == dataset.positions
