import contextlib
import itertools

import pytest

from delegate.runtime.errors import InputError
from delegate.runtime.store import Store
from training.data import writer
from training.data.merge import merge
from training.data.synthetic import synthesize


class Stop(BaseException):
    pass


@pytest.fixture
def stop_after(monkeypatch, small_shards):
    """Stop a job after so many changes to its store. After a kill, no more go through."""
    monkeypatch.setattr(writer, "SECONDS_BETWEEN_SAVES", -1)

    @contextlib.contextmanager
    def stop_after(changes, killed):
        counter = itertools.count()

        def guarded(change):
            def call(*arguments):
                done = next(counter)
                if killed and done > changes:
                    raise Stop
                change(*arguments)
                if done == changes:
                    raise Stop

            return call

        with monkeypatch.context() as patch, pytest.raises(Stop):
            patch.setattr(Store, "write", guarded(Store.write))
            patch.setattr(Store, "delete", guarded(Store.delete))
            yield

    return stop_after


@pytest.mark.parametrize("killed", [True, False])
def test_a_job_stopped_at_any_write_ends_as_an_unbroken_one(tmp_path, stop_after, killed):
    unbroken = synthesize(str(tmp_path / "unbroken"), 800)
    for changes in range(21):
        location = str(tmp_path / str(changes))
        with stop_after(changes, killed):
            synthesize(location, 800)
        resumed = synthesize(location, 800)
        assert resumed.entries == unbroken.entries
        assert resumed.store.keys() == unbroken.store.keys()


def test_an_unfinished_dataset_is_not_merged(tmp_path, stop_after):
    with stop_after(5, killed=True):
        synthesize(str(tmp_path / "a"), 800)
    with pytest.raises(InputError, match="a is unfinished"):
        merge([str(tmp_path / "a")], str(tmp_path / "b"))
