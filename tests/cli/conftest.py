import sys

import pytest

from tests.support.terminal import Terminal


@pytest.fixture
def terminal(exits):
    if sys.platform == "win32":
        pytest.skip("pexpect needs a POSIX terminal")

    def start(*arguments):
        started = Terminal(*arguments)
        exits.callback(started.child.close, force=True)
        return started

    return start


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """PATH is this folder alone, so that no real agent or container engine is found."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder
