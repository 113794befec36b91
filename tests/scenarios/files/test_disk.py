"""A file is replaced whole or not at all, and stays the kind of thing that it was."""

import os
from errno import ENOSPC

import pytest

from plant.errors import InputError
from scenarios.files.disk import replacing


def test_a_disk_that_fills_leaves_the_old_file(tmp_path):
    out = tmp_path / "points.csv"
    out.write_text("old")

    def write():
        with replacing(out) as staged:
            staged.write_text("half")
            raise OSError(ENOSPC, os.strerror(ENOSPC))

    with pytest.raises(InputError, match="No space"):
        write()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_link_and_a_pipe_are_written_through(tmp_path):
    link, pipe = tmp_path / "link.csv", tmp_path / "pipe"
    link.symlink_to("real.csv")
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    for out in (link, pipe):
        with replacing(out) as staged:
            staged.write_text("new")
    assert link.is_symlink() and (tmp_path / "real.csv").read_text() == "new"
    assert pipe.is_fifo() and os.read(reader, 10) == b"new"
    os.close(reader)


def test_a_private_file_stays_private(tmp_path):
    (out := tmp_path / "map.csv").touch(0o600)
    with replacing(out) as staged:
        staged.write_text("new")
    assert out.stat().st_mode & 0o777 == 0o600
