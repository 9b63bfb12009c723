import errno
import os

import pytest

from worldkit._atomic import replacing


def test_the_new_file_takes_the_place_and_the_mode_of_the_old(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("old")
    path.chmod(0o640)
    with replacing(path) as draft:
        draft.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o640
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
def test_a_failed_write_keeps_the_old_file_and_leaves_no_litter(tmp_path, failure):
    path = tmp_path / "notes.txt"
    path.write_text("old")

    def write_half():
        with replacing(path) as draft:
            draft.write_text("ne")
            raise failure

    with pytest.raises(type(failure)):
        write_half()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_keeps_pointing_at_the_file(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.write_text("old")
    link.symlink_to(real)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert real.read_text() == "new"


def test_a_missing_folder_is_named(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match=r"No such folder.*nowhere.notes\.txt"),
        replacing(tmp_path / "nowhere" / "notes.txt"),
    ):
        pass


@pytest.mark.parametrize("protected", ["notes.txt", "."])
def test_write_protection_is_respected(tmp_path, protected):
    path = tmp_path / "notes.txt"
    path.write_text("old")
    (tmp_path / protected).chmod(0o500)
    if os.access(tmp_path / protected, os.W_OK):
        pytest.skip("this user may write anywhere")
    with pytest.raises(PermissionError, match=r"notes\.txt"), replacing(path) as draft:
        draft.write_text("new")
    assert path.read_text() == "old"
