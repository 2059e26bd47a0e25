"""A scenario takes the lab and yields tables. Its docstring is its line in `--help`."""

from benchmarks.scenarios import admin, chain, cpu, footprint, growth, latency, load, pages

SCENARIOS = {
    "requests": cpu.requests,
    "events": cpu.events,
    "first-token": latency.first_token,
    "next-round": latency.next_round,
    "chain": chain.chain,
    "search": pages.search,
    "extraction": pages.extraction,
    "history": growth.history,
    "scaling": growth.scaling,
    "start-up": footprint.start_up,
    "commands": footprint.commands,
    "admin": admin.admin,
    "crowd": load.crowd,
    "endurance": load.endurance,
}
