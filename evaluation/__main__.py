from pathlib import Path

import click

from evaluation import data, extraction, selection


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--method", "methods", type=click.Choice(selection.METHODS), multiple=True, help="Default: all.")
@click.option("--chars", "budgets", type=click.IntRange(500), multiple=True, default=[3000], show_default=True)
@click.option("--cross-validate", is_flag=True, help="Also read each page with weights fitted without its site.")
def main(folder: Path, methods: tuple[str, ...], budgets: tuple[int, ...], cross_validate: bool) -> None:
    """Measure extraction on FOLDER/pages.jsonl.gz and passage selection on FOLDER/qa.jsonl.gz."""
    try:
        samples, questions = data.samples(folder), data.questions(folder)
    except (OSError, EOFError, ValueError, KeyError) as error:
        raise click.ClickException(f"{folder} is not in the format that docs/pages.md gives: {error!r}") from None
    if not samples and not questions:
        raise click.ClickException(f"{folder} has neither pages.jsonl.gz nor qa.jsonl.gz")
    for table in extraction.evaluate(samples, cross_validate) if samples else ():
        click.echo(table)
    for chars in budgets if questions else ():
        click.echo(selection.evaluate(questions, samples, methods or selection.METHODS, chars))


if __name__ == "__main__":
    main(prog_name="scripts/evaluate")
