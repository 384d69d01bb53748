import re
from dataclasses import replace

from training.arena.play import local
from training.arena.play.placement import (
    Offer,
    Placement,
    candidates,
    choose,
    compare,
    games_per_task,
)

WIDTHS = [Placement(2, width) for width in (1, 4, 16, 64)]


def chosen(*speeds):
    return choose(WIDTHS, dict(zip(WIDTHS, speeds, strict=False)).__getitem__)


def test_batches_grow_while_it_pays():
    assert chosen(10, 35, 120, 400) == (Placement(2, 64), 400)
    assert chosen(10, 35, 36) == (Placement(2, 16), 36)


def test_a_step_that_clearly_lost_is_taken_back():
    assert chosen(10, 35, 12) == (Placement(2, 4), 35)


def test_what_cannot_be_timed_is_not_held_against_a_placement():
    assert chosen(None, None, 5, None) == (Placement(2, 64), None)


def test_a_short_match_is_spread_over_the_threads():
    assert candidates([2], [1, 16, 64], games=20) == [(2, 1), (2, 10)]
    assert candidates([1, 64], [1], games=6) == [(1, 1), (6, 1)]


FOURTEEN_CPUS = Offer(Placement(1, 8), speed=0.5, workers=14, gpu=False)


def test_a_match_stays_on_a_device_that_beats_all_the_cpu_workers():
    assert compare(17.8, "cuda", FOURTEEN_CPUS, games=400, plies=120) == (
        True,
        "about 44m57s on this machine's cuda, and about 1h54m on the cluster's 14 CPU workers. "
        "They stay here, where it is faster.",
    )
    assert not compare(17.8, "cuda", FOURTEEN_CPUS._replace(workers=40), 400, 120)[0]
    # Workers for which there is no game add nothing.
    assert compare(17.8, "cuda", FOURTEEN_CPUS._replace(workers=40), 20, 120)[0]


def test_a_match_without_a_device_goes_where_it_was_sent_and_says_if_that_is_slower():
    stays, account = compare(17.8, None, FOURTEEN_CPUS, games=400, plies=120)
    assert not stays and account.endswith("although this machine is faster.")


def test_a_task_fills_a_workers_batch_and_leaves_games_for_the_others():
    assert games_per_task(FOURTEEN_CPUS, games=4000, plies=120) == 16
    quick = Offer(Placement(1, 1), speed=1200, workers=2, gpu=False)
    assert games_per_task(quick, games=4000, plies=120) == 100
    assert games_per_task(quick, games=12, plies=120) == 3


def test_a_long_match_first_says_where_it_plays_and_how_long_it_takes(start, save_checkpoint):
    save_checkpoint("run", 1, "resnet-1x4")
    match = start("match run material --sims 4 --pairs 5000 --threads 1")

    said = next(line for line in match.stderr if line.startswith("Playing on"))

    placed = r"Playing on 1 thread( of \d+ batched games)?"
    assert re.fullmatch(rf"{placed}: (about \w+|too slow to time) for 10,000 games.\n", said)
    assert match.poll() is None


def test_a_gpu_gets_few_threads_and_wide_batches_on_many_cores(player, monkeypatch):
    monkeypatch.setattr(local, "usable_cores", lambda: 192)
    sides = replace(player(), device="cuda"), player("stockfish:1800")
    for games, batch in [(32, 16), (4000, 32)]:
        threads, width = local.LocalRunner(None, 400).candidates(*sides, games)[-1]
        assert threads <= local.GPU_THREADS and width >= batch
    assert local.LocalRunner(None, 400).candidates(sides[0], player(), 4000)[-1].threads == 16
    timed = replace(player(tc="1+0.01"), device="cuda")
    assert local.LocalRunner(None, 400).candidates(timed, timed, 4000) == [(1, 1)]
