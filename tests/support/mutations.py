"""Seeded damage to valid inputs. CUELIGHT_TEST_MUTATIONS multiplies how many are made."""

import os
from copy import deepcopy
from random import Random

_TIMES = int(os.environ.get("CUELIGHT_TEST_MUTATIONS", "1"))
_PIECES = [
    *"\t\n\r \0\x1b\x7f\x85\xa0\u2028\u200b\ufeff\u0301\u3000\\\"'“”`,:;.-+−_#&*!?|>%@/()[]{}=<~$",
    *"019٣²５½eEtTzZpPhmsd年İßǅ😀",
    *(
        "{{",
        "}}",
        "---\n",
        "<<: ",
        "&a ",
        "*a",
        "!!int ",
        "!!float ",
        "? ",
        "- ",
        ": ",
        "%YAML 1.1\n",
    ),
    *("\\ud800", "\\U00110000", "\\x0", "1e999", "1e-999", "9" * 30, "9" * 400, "00", "0x", "nan"),
    *("9999", "0000", "24:00", ":60", "+24:00", "feb 30", " pm", "null", "true", "this", "sunset"),
]
_VALUES = [
    *(None, True, False, 0, -1, 1, 2**53, -(10**400), 0.5, -0.0, 1e-320, 1e308, "", " ", "1.10"),
    *("this", "this.x", "on", "0s", "3660d", "24:00", "02-29", "8999-12-31T23:59-12:00", "{{ x }}"),
    *([], {}, [[]], [None], {"": ""}, {"expr": "1/0"}, {"expr": "trigger.value"}, {"param": "x"}),
]


def texts(samples, count):
    """Each is a sample with up to three slips."""
    random = Random(count)
    for _ in range(count * _TIMES):
        text = random.choice(samples)
        for _ in range(random.randint(1, 3)):
            other = random.choice(samples)
            start, at = random.randrange(len(other)), random.randint(0, len(text))
            piece = random.choice(["", random.choice(_PIECES), other[start : start + 6]])
            text = text[:at] + piece + text[at + random.choice([0, 0, 1, 1, 4]) :]
        yield text


def _places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from _places(data[key])


def documents(samples, count):
    """Each is a sample in which a value is lost, odd, misspelt, or taken from another place."""
    random = Random(count)
    spare = [(key, parent[key]) for sample in samples for parent, key in _places(sample)]
    misspelt = texts([value for _, value in spare if isinstance(value, str) and value], count)
    for text in misspelt:
        document = deepcopy(random.choice(samples))
        parent, key = random.choice(list(_places(document)))
        other_key, other = deepcopy(random.choice(spare))
        match random.randrange(6):
            case 0:
                del parent[key]
            case 1 if isinstance(parent, dict):
                parent[str(other_key)] = other
            case 2:
                parent[key] = deepcopy(random.choice([v for k, v in spare if k == key]))
            case 3:
                parent[key] = text
            case _:
                parent[key] = deepcopy(random.choice([other, *_VALUES]))
        yield document
