"""The server's log: one line a record, on standard error."""

import logging

from proxy.cli.terminal import plain


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Model names, paths and providers' errors are other people's text.
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        return f"{self.formatTime(record, '%H:%M:%S')} {level}{plain(record.message).rstrip()}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("sidelight").setLevel(logging.INFO)
    # aiohttp quotes the bytes of a request that it cannot parse, and they may hold a key.
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    # The logging manual's own list of what to turn off for speed.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False


def _is_our_fault(record: logging.LogRecord) -> bool:
    from aiohttp.http import HttpProcessingError

    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
