"""Options that several commands share."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from proxy.config.file import ConfigFile

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def named_config() -> str | None:
    """The innermost `--config`, which may stand before or after a subcommand's name."""
    context: click.Context | None = click.get_current_context()
    while context and not context.params.get("config_path"):
        context = context.parent
    return context.params["config_path"] if context else None


def config_file(*, may_be_new: bool = False) -> "ConfigFile":
    from proxy.config.file import ConfigFile

    return ConfigFile(named_config(), may_be_new=may_be_new)
