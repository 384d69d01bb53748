import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from delegate.runtime.errors import DiskFullError, FormatError, InputError
from training.data.dataset import Dataset
from training.data.info import info
from training.data.merge import merge
from training.data.synthetic import synthesize

SAMPLE = Path(__file__).parents[2] / "fixtures" / "dataset" / "v1"

pytestmark = pytest.mark.usefixtures("small_shards")


@pytest.fixture
def dataset(tmp_path, small_shards):
    return synthesize(str(tmp_path / "a"), 3000)


def rows(batch):
    return sorted(planes.tobytes() for planes in batch["planes"])


def late_rows(batch):
    """Leaves out the positions that games have in common by chance."""
    late = batch["planes"][:, :12, 2:6].sum(axis=(1, 2, 3)) > 6
    return {planes.tobytes() for planes in batch["planes"][late]}


def shard_of(dataset):
    return dataset.store.local(dataset.entries[1].path)


def test_the_stored_sample_of_version_1_still_reads(everything):
    facts = info(str(SAMPLE))
    assert (facts["positions"], facts["games"], facts["origins"][0]["recipe"]["depth"]) == (4, 1, 4)
    assert facts["results"] == {"loss": 2, "draw": 0, "win": 2, "unknown": 0}
    batch = everything(Dataset(str(SAMPLE)))
    mate = batch["scores"][:, 0].argmax()
    queen_to_h4 = (3 * 7 + 3) * 64 + 59
    assert (batch["scores"][mate, 0], batch["moves"][mate, 0]) == (29_900, queen_to_h4)


def test_a_position_of_eight_lines_takes_under_96_bytes(dataset):
    files = [path for path in Path(dataset.store.location).rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) / dataset.positions < 96


def test_an_epoch_is_each_position_once_and_any_step_can_be_asked_for(dataset, everything):
    training, _ = dataset.split(0)
    whole = training.batch("planes", seed=3, epoch=1, start=0, size=len(training))
    steps = [
        training.batch("planes", seed=3, epoch=1, start=start, size=256)["planes"]
        for start in range(0, len(training) + 256, 256)
    ]
    assert np.array_equal(np.concatenate(steps), whole["planes"])
    assert rows(whole) == rows(everything(dataset))
    assert not np.array_equal(whole["planes"], everything(dataset)["planes"])


@pytest.mark.parametrize("share", [1e-9, 0.3, 0.999999])
def test_no_game_is_on_both_sides_and_neither_is_empty(dataset, everything, share):
    training, validation = dataset.split(share)
    assert len(training) + len(validation) == dataset.positions
    sides = [everything(side) for side in (training, validation)]
    # Each whole game has one initial position, and only its last may be short of 120 plies.
    initial = max(set(rows(sides[0])) & set(rows(sides[1])), key=rows(everything(dataset)).count)
    for side in sides:
        games = rows(side).count(initial)
        assert 120 * (games - 1) < len(side["planes"]) <= 120 * games
    assert not late_rows(sides[0]) & late_rows(sides[1])


def test_a_game_keeps_its_side_as_the_dataset_grows(dataset, everything):
    held_out = late_rows(everything(dataset.split(0.3)[1]))
    grown = synthesize(dataset.store.location, 6000)
    assert held_out < late_rows(everything(grown.split(0.3)[1]))


def test_max_positions_gives_nested_subsets_and_the_same_validation(dataset, everything):
    (small, held_out), (large, same) = dataset.split(0.2, 300), dataset.split(0.2, 1000)
    assert (len(small), len(large), len(held_out)) == (300, 1000, len(same))
    assert late_rows(everything(small)) < late_rows(everything(large))


def test_the_sparse_layout_lines_up_with_its_scores(dataset, everything):
    batch, planes = everything(dataset, "sparse"), everything(dataset)
    labelled = np.isfinite(batch["scores"])
    pieces = (batch["inputs"] >= 0).sum(axis=1) / 2
    assert np.array_equal(pieces, planes["planes"][:, :12].sum(axis=(1, 2, 3)))
    assert np.array_equal(labelled, planes["moves"] >= 0)
    assert np.array_equal(labelled, batch["moves"][:, :8, 0] >= 0)
    assert np.array_equal(labelled, batch["children"][:, :, 0] >= 0)
    # Scores are material, so where one line beats the next with a capture, a piece is gone.
    children = (batch["children"] >= 0).sum(axis=2) / 2
    wins_a_knight = labelled[:, 1] & np.isin(batch["scores"][:, 0] - batch["scores"][:, 1], [300])
    assert wins_a_knight.sum() > 50
    assert (children[wins_a_knight, 0] == pieces[wins_a_knight] - 1).mean() > 0.95


def test_a_merge_copies_nothing_and_can_move_with_its_parts(dataset, tmp_path, everything):
    other = synthesize(str(tmp_path / "b"), 700, seed=1, lines=3)
    merged = merge([str(tmp_path / "a"), str(tmp_path / "b")], str(tmp_path / "ab"))
    assert merged.store.keys() == ["manifest.json"]
    assert rows(everything(merged)) == sorted(rows(everything(dataset)) + rows(everything(other)))
    synthesize(str(tmp_path / "b"), 2000, seed=1, lines=3)
    for name in ("a", "b", "ab"):
        shutil.move(tmp_path / name, tmp_path / "moved" / name)
    assert info(str(tmp_path / "moved" / "ab"))["fingerprint"] == merged.fingerprint


def test_a_merge_refuses_the_same_games_twice_and_overwrites_nothing(dataset, tmp_path):
    a, b = dataset.store.location, synthesize(str(tmp_path / "b"), 100).store.location
    with pytest.raises(InputError, match="same games"):
        merge([a, b], str(tmp_path / "ab"))
    with pytest.raises(InputError, match="already a dataset"):
        merge([a], b)
    with pytest.raises(InputError, match="cannot grow"):
        synthesize(merge([a], str(tmp_path / "c")).store.location, 100)


def test_info_counts_duplicates_as_numpy_does(dataset, everything):
    facts = info(dataset.store.location)
    distinct = len(np.unique(everything(dataset)["planes"][:, :17], axis=0))
    assert facts["duplicate_share"] == pytest.approx(1 - distinct / dataset.positions)
    for counts in ("scores", "phases", "results"):
        assert sum(facts[counts].values()) == dataset.positions


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-1], "is truncated"),
        (lambda content: b"", "is truncated"),
        (lambda content: b"x" + content[1:], "is not the shard"),
        (lambda content: content[:8] + b"\2" + content[9:], "is a shard of version 2"),
    ],
)
def test_a_broken_shard_is_named_on_opening(dataset, damage, message):
    shard_of(dataset).write_bytes(damage(shard_of(dataset).read_bytes()))
    with pytest.raises(FormatError, match=f"{shard_of(dataset).name} {message}"):
        Dataset(dataset.store.location)


def test_a_flipped_bit_never_reaches_a_batch(dataset, everything):
    content = bytearray(shard_of(dataset).read_bytes())
    content[5000] ^= 1
    shard_of(dataset).write_bytes(content)
    with pytest.raises(FormatError, match=f"{shard_of(dataset).name} is damaged"):
        everything(Dataset(dataset.store.location))


def test_info_notices_records_that_changed_places(dataset):
    content = shard_of(dataset).read_bytes()
    shard_of(dataset).write_bytes(content[:24] + content[96:] + content[24:96])
    with pytest.raises(FormatError, match="checksum that its manifest lists"):
        info(dataset.store.location)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps({"format": "delegate-dataset", "version": 3}), "is of version 3"),
        (json.dumps({"format": "delegate-dataset", "version": 1, "parts": []}), "is damaged"),
        ("[]", "is damaged"),
        ('{"form', "is damaged"),
    ],
)
def test_a_foreign_or_newer_manifest_is_refused(dataset, content, message):
    dataset.store.write("manifest.json", content)
    with pytest.raises(FormatError, match=f"manifest.json {message}"):
        Dataset(dataset.store.location)


def test_shards_that_lost_their_manifest_are_not_overwritten(dataset):
    dataset.store.delete("manifest.json")
    with pytest.raises(InputError, match="has shards but no manifest"):
        synthesize(dataset.store.location, 100, seed=1)
    assert len(dataset.store.keys()) == len(dataset.entries)


def test_a_dataset_too_big_for_the_disk_is_refused_at_once(tmp_path):
    with pytest.raises(DiskFullError, match="TB is needed"):
        synthesize(str(tmp_path), 10**15)
