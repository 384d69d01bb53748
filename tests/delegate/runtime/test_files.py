import errno

import pytest

from delegate.runtime.errors import DiskFullError
from delegate.runtime.files import atomic


def test_a_write_that_fills_the_disk_is_named_and_harms_nothing(tmp_path):
    path = tmp_path / "kept"
    path.write_text("before")

    with pytest.raises(DiskFullError, match="kept"), atomic(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "before")]
