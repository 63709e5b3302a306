"""How a kind reads on the pages, which fill in its `sentence` from whatever a draft holds.

| In a sentence | Reads as |
| `{key}`, `{key.inner}` | The value, or nothing if there is none. |
| `{key:format}` | The value in one of the formats of `api/static/js/words.js`. |
| `{key:format: and }` | A list of such, with this between them in place of a comma. |
| `{key?}`, `{key?word}` | Nothing. It asks that the key has a value, or has this one. |
| `[one|other]` | The first choice that has all which it names and asks, or else nothing. |

Names and units are those of the device that the sentence names, or else of a member of `tag`.
"""

from abc import abstractmethod
from typing import Any, ClassVar

from cuelight.engine.model.base import Model

SUBJECT = "{device:device: or } {attribute:attribute}"
DAYS = "[ on {days}][ from {dates.from:moment} to {dates.to:moment}]"

# Python has abstract methods only, so one stands in for the attribute.
_ABSTRACT: Any = abstractmethod(lambda: None)


class Worded(Model):
    sentence: ClassVar[str] = _ABSTRACT
    # What follows the sentence of every kind in a family.
    ending: ClassVar[str] = ""
    # A step that records tests in `describe`'s words is read from its scene instead, with this.
    step_sentence: ClassVar[str | None] = None
