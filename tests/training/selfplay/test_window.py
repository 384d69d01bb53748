from itertools import groupby

import pytest

from delegate.runtime.errors import InputError
from engine._native.data import record_size, synthetic_game
from training.data.dataset import Dataset
from training.data.info import info
from training.data.manifest import Origin
from training.data.merge import merge
from training.data.synthetic import synthesize
from training.data.writer import writing
from training.networks.runs import open_checkpoint
from training.selfplay.window import sample


def games_of(dataset):
    content, size = dataset.shards[0].whole().records(), record_size(dataset.lines)
    records = [content[start : start + size] for start in range(0, len(content), size)]
    return {b"".join(game) for _, game in groupby(records, lambda record: record[:8])}


def test_a_candidate_learns_from_the_latest_rounds_alone(run):
    rounds = run(rounds=3, window=2).rounds
    own = [round.positions for round in rounds]
    assert [r.window_positions for r in rounds] == [own[0], own[0] + own[1], own[1] + own[2]]
    listed = [entry.sha256 for entry in Dataset("out/rounds/0003/window").entries]
    assert listed == [Dataset(f"out/rounds/000{n}/games").entries[0].sha256 for n in (2, 3)]
    # The champion has not changed, and still no game is played twice.
    assert info("out/rounds/0003/window")["duplicate_share"] < 0.02


def test_the_teacher_gets_its_share_to_within_a_game(run, teacher):
    for round in run(teacher=str(teacher.store), teacher_share=0.8).rounds:
        wanted = 4 * (round.window_positions - round.teacher_positions)
        assert wanted <= round.teacher_positions < wanted + 120


def test_a_sample_is_of_whole_games_and_each_seed_draws_its_own(teacher):
    (one,), (other,) = (sample(teacher, 1000, seed, f"sample{seed}") for seed in (1, 2))
    assert games_of(one) < games_of(teacher) > games_of(other) != games_of(one)
    (whole,) = sample(teacher, 10**9, 1, "whole")
    assert whole.fingerprint == teacher.fingerprint


def test_a_teacher_of_several_sorts_is_sampled_in_proportion():
    synthesize("wide", 3000, seed=1), synthesize("narrow", 1000, seed=2, lines=2)
    narrow, wide = sample(merge(["wide", "narrow"], "both"), 2000, 0, "sample")
    assert (narrow.lines, wide.lines) == (2, 8)
    assert abs(narrow.positions - 500) < 150 and abs(wide.positions - 1500) < 150


def test_scores_that_only_rank_moves_never_become_values(run):
    with writing(
        "imported", Origin(kind="import", lines=8, scores="relative", recipe={})
    ) as writer:
        writer.add(synthetic_game(0, 0, 8), 1)
    with pytest.raises(InputError, match="value=score needs scores"):
        run(teacher="imported", train=["value=score"])
    run(rounds=1, teacher="imported")
    assert open_checkpoint("out/rounds/0001/candidate").training["recipe"]["value"] == "result"
