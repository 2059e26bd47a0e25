"""A real redis-server on loopback, which a test can take away and bring back."""

import asyncio
import signal

from tests.support.programs import require
from tests.support.servers import free_port
from tests.support.waiting import until

PASSWORD = "redis-password"


class RedisServer:
    def __init__(self, folder):
        self.program = require("redis-server", "apt-get install redis-server")
        self.folder = folder
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    async def start(self):
        log = self.folder / "redis.log"
        log.write_text("")
        settings = {"port": self.port, "bind": "127.0.0.1", "dir": self.folder, "logfile": log}
        settings |= {"requirepass": PASSWORD, "save": "", "appendonly": "yes"}
        flags = [str(word) for name, value in settings.items() for word in (f"--{name}", value)]
        self.process = await asyncio.create_subprocess_exec(self.program, *flags)
        await until(lambda: "Ready to accept connections" in log.read_text(), within_s=30)
        return self

    def freeze(self):
        """It then takes connections and answers nothing, like a host that has dropped off the network."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    async def kill(self):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.wait()
