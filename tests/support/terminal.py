"""The `sidelight` command on a real terminal. It waits in a thread, so that the test's servers can answer it."""

import asyncio
import io
import signal

from tests.support.process import SIDELIGHT

ENTER = ""


def _heed_ctrl_c():
    """A test run that was started in the background ignores SIGINT, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Terminal:
    def __init__(self, *arguments):
        import pexpect

        program, *words = map(str, [*SIDELIGHT, *arguments])
        self.child = pexpect.spawn(
            program, words, encoding="utf-8", timeout=60, dimensions=(50, 200), preexec_fn=_heed_ctrl_c
        )
        self.child.logfile_read = self._screen = io.StringIO()

    @property
    def shown(self):
        return self._screen.getvalue()

    async def shows(self, text):
        await asyncio.to_thread(self.child.expect_exact, text)

    async def answer(self, *exchanges):
        for question, answer in exchanges:
            await self.shows(question)
            await self.shows(":")
            self.child.sendline(answer)

    async def status(self):
        await asyncio.to_thread(self.child.read)
        self.child.close()
        return self.child.exitstatus
