import asyncio


async def until(condition, within_s=10):
    """Polls until `condition()` is true, and returns its value. The limit only stops a hang; it measures nothing."""
    async with asyncio.timeout(within_s):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.01)
