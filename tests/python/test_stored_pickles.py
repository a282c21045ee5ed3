"""Journals store pickles of format 1, so these must stay readable. Never remake them."""

import base64
import sys

import pytest
from rchan import _values

# {1: np.arange(3), 2: urllib.error.ContentTooShortError("short", b"x")}
DATA = """
gAWVxAAAAAAAAAB9lChLAYwOcmNoYW4uX3BpY2tsZXOUjAtfbWFrZV9hcnJheZSTlCiWGAAAAAAAAAAAAAAAAAAAAAEAAAAA
AAAAAgAAAAAAAACUjAM8aTiUSwOFlIwBQ5R0lFKUSwJoAYwKbWFrZV9lcnJvcpSTlIwMdXJsbGliLmVycm9ylIwUQ29udGVu
dFRvb1Nob3J0RXJyb3KUk5SMBXNob3J0lIWUhpRSlH2UKIwGcmVhc29ulGgPjAdjb250ZW50lEMBeJR1YnUu
"""

# A script's `lambda x: scale * x` with a scale of 3, and an object of its class, from Python 3.11.
DEFINITIONS = """
gAWV5QMAAAAAAACMDXJjaGFuLl9zY3JpcHSUjA1tYWtlX2Z1bmN0aW9ulJOUKIwXY2xvdWRwaWNrbGUuY2xvdWRwaWNrbGWU
jA5fbWFrZV9mdW5jdGlvbpSTlIwOcmNoYW4uX3BpY2tsZXOUjApfbWFrZV9jb2RllJOUQwSnDQ0KlEOXYwEAAAAAAAAAAAAA
AAIAAAADAAAAcxYAAACXAHQAAAAAAAAAAAAAAHwAegUAAFMAKAEAAABOKAEAAAB1BQAAAHNjYWxlKAEAAAB1AQAAAHhzAQAA
ACB1BwAAADxzdGRpbj51CAAAADxsYW1iZGE+dQgAAAA8bGFtYmRhPg8AAABzDQAAAIAA1XF20Hl60XF6gABzAAAAAJSGlFKU
fZQojAtfX3BhY2thZ2VfX5ROjAhfX25hbWVfX5SMCF9fbWFpbl9flIwIX19maWxlX1+UjAc8c3RkaW4+lIwQX19yY2hhbl9z
Y3JpcHRfX5RLAUsAhpR1Tk5OdJRSlGgAjBJzZXRfZnVuY3Rpb25fc3RhdGWUk5RoFmgDjBJfZnVuY3Rpb25fc2V0c3RhdGWU
k5R9lH2UKGgPjAg8bGFtYmRhPpSMDF9fcXVhbG5hbWVfX5SMCDxsYW1iZGE+lIwPX19hbm5vdGF0aW9uc19flH2UjA5fX2t3
ZGVmYXVsdHNfX5ROjAxfX2RlZmF1bHRzX1+UTowKX19tb2R1bGVfX5RoEIwHX19kb2NfX5ROjAtfX2Nsb3N1cmVfX5ROjBdf
Y2xvdWRwaWNrbGVfc3VibW9kdWxlc5RdlIwLX19nbG9iYWxzX1+UfZSMBXNjYWxllEsDc3WHlIZSMGgGjBJfbWFrZV9zY3Jp
cHRfY2xhc3OUk5RdlEI9AQAAgAWVMgEAAAAAAACMDXJjaGFuLl9zY3JpcHSUjAptYWtlX2NsYXNzlJOUjBdjbG91ZHBpY2ts
ZS5jbG91ZHBpY2tsZZSMFF9tYWtlX3NrZWxldG9uX2NsYXNzlJOUKIwIYnVpbHRpbnOUjAR0eXBllJOUjANKb2KUaAaMBm9i
amVjdJSTlIWUfZSMCl9fbW9kdWxlX1+UjAhfX21haW5fX5RzjCBjMTVmYjc2ZTJlZjQ0NjJkODhkNmYyMWE1ZTA1YzYwMJRO
dJRoCYeUUpRoAIwPc2V0X2NsYXNzX3N0YXRllJOUaBNoA4wPX2NsYXNzX3NldHN0YXRllJOUfZQojAdfX2RvY19flE6MCl9f
bW9kdWxlX1+UaA+MDV9fc2xvdG5hbWVzX1+UXZSMBHJhdGWUSwJ1fZSHlIZSMC6UYYWUUpQpgZR9lIwEc2l6ZZRLBXNihpQu
"""


def read(text):
    return _values.from_pickle([1, base64.b64decode(text)])


def test_data():
    array, error = read(DATA).values()
    assert array.tolist() == [0, 1, 2]
    assert (type(error).__name__, error.args, error.content) == (
        "ContentTooShortError",
        ("short",),
        b"x",
    )


def test_definitions_need_the_same_minor_version_of_python():
    if sys.version_info[:2] == (3, 11):
        function, job = read(DEFINITIONS)
        assert (function(2), job.rate, job.size) == (6, 2, 5)
    else:
        with pytest.raises(Exception, match="another version of Python"):
            read(DEFINITIONS)
