import json
import random
import time
from dataclasses import replace
from pathlib import Path

import pytest

from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.store import Store
from delegate.runtime.store.leases import claim
from training.arena.audit import recompute
from training.arena.autoeval.ledger import RatingLedger, Task, held
from training.arena.autoeval.plan import AutoevalSettings, agree
from training.arena.autoeval.worker import autoeval, due
from training.arena.play.entrants import stockfish_at
from training.arena.play.side import SideSettings
from training.arena.rate import RateSettings
from training.arena.results.pgn import read
from training.networks.runs import FINISHED, checkpoint_key, checkpoint_name

QUICK = "--sims 4 --anchor 1350 --games 2 --max-plies 4 --threads 1 --poll-seconds 0.1"


def evaluate(sims=4, run="run", **settings):
    rating = RateSettings(anchor=1350, games=2, max_plies=4, threads=1)
    settings = AutoevalSettings(**{"poll_seconds": 0.01, "promising": 0} | settings)
    return autoeval(run, SideSettings(sims=sims), rating, settings)


@pytest.fixture
def ledger():
    return RatingLedger(Store("run"))


@pytest.fixture
def rated(fixtures):
    """First results with these ratings, made from the stored sample."""
    sample = RatingLedger(Store(fixtures / "autoeval")).in_order("first")[0]

    def results(**ratings):
        return {
            Task("first", name): sample.model_copy(
                update={"checkpoint": name, "rating": replace(sample.rating, elo=elo, bound=None)}
            )
            for name, elo in ratings.items()
        }

    return results


def test_work_is_checkpoints_minus_results(rated):
    results, names = rated(a=1500, b=1700, c=1600), ["a", "b", "c", "d"]
    unrated = [Task("first", "d")]
    deep = [Task("deep", "b"), Task("deep", "c")]
    assert due(names, results, [], 2, last_look=True) == unrated
    assert due(names, results, unrated, 2, last_look=False) == deep
    assert due(names, results, unrated, 2, last_look=True) == [Task("fresh", "b"), *deep]


def test_retention_is_told_what_waits(fixtures, rated, ledger):
    names = ["a", "b", "c", "d"]
    assert held(Store("run"), names) == set()

    ledger.propose(RatingLedger(Store(fixtures / "autoeval")).plan())
    assert held(Store("run"), names) == set(names)
    for result in rated(a=1500, b=1700, c=1600).values():
        ledger.publish(result)
    assert held(Store("run"), names) == {"b", "d"}


def test_a_run_is_rated_deepened_confirmed_and_plotted(save_checkpoint, ledger):
    for step in (1, 2):
        save_checkpoint("run", step)
    evaluation = evaluate(promising=1)

    assert [result.step for result in evaluation.checkpoints] == [1, 2]
    (deep,) = evaluation.deep
    assert "sims=20 " in deep.rating.player.setup
    first, fresh = (
        read(ledger.store.local(ledger.results()[Task(stage, deep.checkpoint)].games))
        for stage in ("first", "fresh")
    )
    assert first[0].movetext[:25] != fresh[0].movetext[:25]
    assert recompute(ledger.store.local(evaluation.best.games)) == evaluation.best.rating
    assert Path(evaluation.plot).read_bytes().startswith(b"\x89PNG")
    assert evaluate(promising=1) == evaluation


def test_a_later_worker_takes_the_plan_and_cannot_change_it(save_checkpoint):
    save_checkpoint("run", 1)
    evaluate()
    with pytest.raises(InputError, match="sims: was 4, now 5"):
        evaluate(sims=5)

    save_checkpoint("run", 2)
    later = autoeval("run", SideSettings(), RateSettings(), AutoevalSettings())
    assert [result.rating.games for result in later.checkpoints] == [2, 2]


def test_a_plan_that_is_older_than_a_setting_holds_it_at_its_default(ledger):
    plan, *_ = agree(ledger, SideSettings(), RateSettings(anchor=1350), AutoevalSettings())
    del plan.settings["fpu"]
    ledger.store.write("plan.json", plan.to_json())
    agree(ledger, SideSettings(), RateSettings(), AutoevalSettings())
    with pytest.raises(InputError, match="fpu: was"):
        agree(ledger, SideSettings(fpu=1), RateSettings(), AutoevalSettings())


def test_an_abandoned_claim_is_taken_over(save_checkpoint, ledger):
    save_checkpoint("run", 1)
    claim(ledger.store, f"leases/first/{checkpoint_name(1)}", 0.5)
    assert len(evaluate().checkpoints) == 1


def test_a_failure_is_retried_and_stays_in_sight(save_checkpoint, delegate):
    save_checkpoint("run", 1).write_bytes(b"damaged")
    save_checkpoint("run", 2)
    done = delegate(f"autoeval run {QUICK}", "--promising=0", "--attempts=2", "--json")
    failed = json.loads(done.stdout)
    assert done.returncode == 1
    assert failed["unrated"] == [f"first/{checkpoint_name(1)}"]
    assert len(failed["checkpoints"]) == 1

    save_checkpoint("run", 1)
    mended = evaluate()
    assert (len(mended.checkpoints), mended.unrated, len(mended.failures)) == (2, [], 2)


@pytest.mark.parametrize(
    ("checkpoints", "kills"), [(5, 4), pytest.param(40, 40, marks=pytest.mark.soak)]
)
def test_three_workers_killed_at_random_leave_one_result_each(
    checkpoints, kills, start, save_checkpoint, ledger
):
    def worker():
        return start(f"autoeval run {QUICK}", "--watch", "--lease-seconds=1", "--promising=1")

    chance, workers = random.Random(5), [worker() for _ in range(3)]
    for step in range(1, checkpoints + 1):
        save_checkpoint("run", step)
        if step > kills:
            continue
        # The victim is whoever has just taken the work, or every other time anyone.
        while not (keys := ledger.store.keys(f"leases/first/{checkpoint_name(step)}")):
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 0.4))
        holder = json.loads(ledger.store.read(keys[0]))["holder"]
        holding = [w for w in workers if holder.endswith(f":{w.pid}") and step % 2]
        victim = chance.choice(holding or workers)
        victim.kill()
        workers[workers.index(victim)] = worker()
    Path("run", FINISHED).write_text("{}")

    reports = [process.communicate()[0] for process in workers]
    assert [process.returncode for process in workers] == [0, 0, 0]
    assert len(set(reports)) == 1
    names = [checkpoint_name(step) for step in range(1, checkpoints + 1)]
    assert ledger.store.keys("results/first") == [f"results/first/{name}.json" for name in names]
    for result in ledger.results().values():
        assert recompute(ledger.store.local(result.games)) == result.rating


def test_a_run_in_a_bucket_is_rated_there(s3, save_checkpoint):
    run = Store(f"{s3.url}/run")
    for step in (1, 2):
        run.upload(checkpoint_key(step), save_checkpoint("here", step))
    evaluation = evaluate(run=run.location)
    assert [result.step for result in evaluation.checkpoints] == [1, 2]
    assert recompute(RatingLedger(run).store.local(evaluation.best.games)) == evaluation.best.rating
    assert run.exists("autoeval/ratings.png")


def test_a_second_result_is_turned_away(rated, ledger):
    (first,), (second,) = rated(a=1500).values(), rated(a=1900).values()
    assert [ledger.publish(first), ledger.publish(second)] == [True, False]
    assert RatingLedger(Store("run")).in_order("first") == [first]


def test_a_newer_format_is_refused(ledger):
    ledger.store.write("plan.json", '{"format": 2}')
    with pytest.raises(FormatError, match=r"plan\.json is of format 2"):
        ledger.plan()


def test_an_empty_folder_is_no_run():
    with pytest.raises(InputError, match="has no checkpoint"):
        evaluate()
    assert not Path("run").exists()


def test_ratings_of_other_code_or_other_weights_are_set_aside(save_checkpoint, ledger, monkeypatch):
    paths = [save_checkpoint("run", step) for step in (1, 2)]
    before = evaluate().checkpoints
    save_checkpoint("elsewhere", 3).rename(paths[0])
    replaced, kept = evaluate().checkpoints
    assert (replaced.rating.player != before[0].rating.player, kept) == (True, before[1])

    monkeypatch.setattr("training.code.of_playing", lambda: "edited")
    assert all("code=edited" in each.rating.player.setup for each in evaluate().checkpoints)
    assert len(ledger.store.keys("earlier/first")) == 3
    assert recompute(ledger.store.local(before[0].games)) == before[0].rating


def test_ratings_against_another_build_of_stockfish_are_set_aside(
    save_checkpoint, ledger, monkeypatch
):
    save_checkpoint("run", 1)
    evaluate()
    rebuilt = stockfish_at(None)._replace(sha256="0" * 64)
    for module in ("autoeval.worker", "rate"):
        monkeypatch.setattr(f"training.arena.{module}.stockfish_at", lambda _: rebuilt)
    assert "sha256=0000" in evaluate().checkpoints[0].rating.anchors[0].setup
    assert len(ledger.store.keys("earlier/first")) == 1
