import pytest

from posetk.io import write_atomically


def test_failed_write_leaves_the_file_and_no_temporary_file(tmp_path):
    path = tmp_path / "file.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_symbolic_link_and_permissions_are_kept(tmp_path):
    target = tmp_path / "target.txt"
    target.touch(0o600)
    link = tmp_path / "link.txt"
    link.symlink_to(target)
    with write_atomically(link) as temporary_path:
        temporary_path.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600
