"""The managed instance's entry in `search.providers`."""

import copy
from itertools import chain, count

from proxy.config.file import ConfigFile


def record_provider(file: ConfigFile, url: str, former_url: str) -> str:
    """Puts the instance in the chain, after whatever the operator has there, and returns its id."""
    file.reload()
    search = file.current.search
    ours = (name for name, entry in search.providers.items() if entry.base_url in (url, former_url))
    taken = {*search.providers, *(custom.id for custom in search.custom_providers)}
    ids = chain(["searxng"], (f"searxng-{number}" for number in count(2)))
    name = next(chain(ours, (name for name in ids if name not in taken)))

    document = copy.deepcopy(file.document)
    section = document.setdefault("search", {})
    providers = section.setdefault("providers", {})
    as_written = next((key for key in providers if key.strip().lower() == name), name)
    providers.setdefault(as_written, {"type": "searxng"})["base_url"] = url
    named = [entry.strip().lower() for entry in (section.get("active"), *section.get("fallback", [])) if entry]
    if section.get("active") and name not in named:
        section.setdefault("fallback", []).append(name)
    if document != file.document:
        file.save(document)
    return name
