"""What each agent needs in order to search through the proxy."""

import shlex

# Agents insist on a key even where nothing checks it.
PLACEHOLDER_KEY = "sidelight"


def claude_environment(url: str, key: str = PLACEHOLDER_KEY) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": key}


def codex_arguments(url: str) -> list[str]:
    """Overrides for one run. Codex reads the key from SIDELIGHT_API_KEY."""
    provider = f'{{name="Sidelight",base_url="{url}/v1",env_key="SIDELIGHT_API_KEY",wire_api="responses"}}'
    settings = ['model_provider="sidelight"', f"model_providers.sidelight={provider}", 'web_search="live"']
    return [word for setting in settings for word in ("-c", setting)]


def setup_lines(url: str, key: str = PLACEHOLDER_KEY) -> dict[str, str]:
    """A shell line for each agent. `key` is shown, so it must be a placeholder."""
    claude = " ".join(f"{name}={value}" for name, value in claude_environment(url, key).items())
    return {
        "Claude Code": f"{claude} claude",
        "Codex": f"SIDELIGHT_API_KEY={key} codex {shlex.join(codex_arguments(url))}",
        "Anthropic SDK": f"ANTHROPIC_BASE_URL={url}",
        "OpenAI SDK": f"OPENAI_BASE_URL={url}/v1",
    }
