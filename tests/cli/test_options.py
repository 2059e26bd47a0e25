import pytest

from tests.support.process import run_command


@pytest.mark.parametrize(
    "line",
    [
        "--config FILE approvals allow x",
        "approvals --config FILE allow x",
        "approvals allow x --config FILE",
        "--config other.json searxng status --config FILE",
        "--config FILE serve",
        "--config FILE search tides",
        "run --config FILE claude",
        "usage --config FILE",
    ],
)
async def test_config_may_stand_before_or_after_a_subcommand(tmp_path, home, line):
    # If the flag were missed, this would still stop the command, with another message.
    (home / "config.json").write_text("{broken")
    missing = tmp_path / "missing.json"

    finished = await run_command(*(missing if word == "FILE" else word for word in line.split()))

    assert (finished.status, finished.stderr.strip()) == (1, f"Error: {missing}: no such file")
