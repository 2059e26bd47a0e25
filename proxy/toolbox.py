"""Runs one turn's calls, and shares out the text that its searches may give the model."""

import asyncio
from collections.abc import Sequence

from proxy.config.schema import Config
from proxy.dialects.calls import Answer, Call
from proxy.search.render import render
from proxy.search.service import Searcher
from proxy.values import Caller, FetchCall, Outcome, Page, SearchCall

Finished = Outcome | Page

# What a round may take of the text that is left, while more searches can follow.
_ROUND_SHARE = 2 / 3


class Toolbox:
    def __init__(self, searcher: Searcher, config: Config, caller: Caller) -> None:
        self.chars_left = config.search.max_chars_per_turn
        self._searcher = searcher
        self._config = config
        self._caller = caller

    def start(self, call: Call) -> asyncio.Task[Finished]:
        return asyncio.create_task(self.run(call))

    async def run(self, call: Call) -> Finished:
        if isinstance(call.work, FetchCall):
            return await self._searcher.fetch(self._config, call.work, self._caller)
        if isinstance(call.work, SearchCall):
            return await self._searcher.search(self._config, call.work, self._caller)
        return Outcome(error=call.work, reason=call.tool.refusal or "")

    def answers(self, calls: Sequence[Call], finished: Sequence[Finished]) -> list[Answer]:
        sharing = sum(isinstance(outcome, Outcome) and bool(outcome.results) for outcome in finished)
        more_may_follow = any(call.tool.kind == "web_search" and call.tool.uses_left > 0 for call in calls)
        kept_back = int(self.chars_left * (1 - _ROUND_SHARE)) if more_may_follow else 0
        answers = []
        for call, outcome in zip(calls, finished, strict=True):
            if outcome.error:
                answers.append(Answer(call, error=outcome.error, reason=outcome.reason))
            elif isinstance(outcome, Page):
                answers.append(Answer(call, page=outcome))
            elif not outcome.results:
                answers.append(Answer(call))
            else:
                share = (self.chars_left - kept_back) // sharing
                answers.append(Answer(call, render(outcome.results, self._config.search.template, share)))
                self.chars_left -= len(answers[-1].text)
                sharing -= 1
        return answers
