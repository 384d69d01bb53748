import errno

import pytest

from delegate.runtime.errors import DiskFullError
from delegate.runtime.files import atomic, remove_tree


def test_a_write_that_fills_the_disk_is_named_and_harms_nothing(tmp_path):
    path = tmp_path / "kept"
    path.write_text("before")

    with pytest.raises(DiskFullError, match="kept"), atomic(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "before")]


def test_removing_a_tree_follows_no_link(tmp_path):
    (kept := tmp_path / "kept").mkdir()
    (kept / "file").write_text("stays")
    (inner := tmp_path / "tree/inner").mkdir(parents=True)
    for number in range(100):
        (inner / str(number)).symlink_to(kept / "file")
    (inner / "folder").symlink_to(kept)
    (tmp_path / "link").symlink_to(kept)

    remove_tree(tmp_path / "tree")
    with pytest.raises(OSError, match="symbolic link"):
        remove_tree(tmp_path / "link")

    assert not inner.parent.exists()
    assert (kept / "file").read_text() == "stays"
