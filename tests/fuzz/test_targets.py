import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.targets import TARGETS

FOUND = {
    "a text delta after its item is done": "0100030405060708090a0b0c0d0e0f1011120613147f",
    "one call's end while another is open": "10737472686e6701",
    "a text delta while a reasoning item is open": "010001020703040506050708090a0b0c0d0e0f10111213147f",
    "open calls that the final response lists in another order": "0b0b0b532a713d4a",
    "a type that is a list": "001aa420",
    "a block that is a string": "00e801a602030405060708090a0b0c0d0e0f10117f",
}


@pytest.mark.parametrize("finding", FOUND)
async def test_what_fuzzing_found_in_the_readers(finding):
    await TARGETS["readers"](bytes.fromhex(FOUND[finding]))


@pytest.mark.parametrize("name", TARGETS)
@given(data=st.binary(max_size=60))
def test_any_bytes(name, data):
    asyncio.run(TARGETS[name](data))
