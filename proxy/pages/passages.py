from proxy.pages.head import head


def select(text: str, query: str, chars: int, max_passages: int | None = None) -> tuple[str, ...]:
    return head(text, chars)
