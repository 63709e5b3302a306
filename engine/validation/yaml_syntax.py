"""From YAML text to the parser's events, or to a fault that says what to mend."""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import Reader, ReaderError

from cuelight.engine.model.faults import InvalidError, invalid, quote

QUOTE_IT = "Put the text in quotes"
OPENING_QUOTES, CLOSING_QUOTES = "“„‘‚«", "”“’‘»"
STRAIGHT_QUOTES = 'YAML takes only straight quotes, such as ", for quotes.'

_WIDE_SPACES = dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], " ")
# Any but those that indent a line: how deep they go depends on the editor.
_TABS = re.compile(r"^( *+\t[ \t]*+(?=[^\s#]))|\t", re.MULTILINE)


class _Reader(Reader):
    """Shows the scanner a space for a tab or a no-break space. A text still gets the real one.

    ruamel refuses tabs that YAML allows, and takes the no-break spaces of a web page for letters.
    """

    def check_printable(self, data: Any) -> None:
        super().check_printable(data)
        self._spaced = _TABS.sub(lambda tab: tab[1] or " ", data.translate(_WIDE_SPACES)) + "\0"

    def peek(self, index: int = 0) -> str:
        return self._spaced[self.pointer + index]


def events_of(text: str) -> Iterator[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader = _Reader
    try:
        yield from yaml.parse(text)
    except MarkedYAMLError as error:
        raise _explain(error, text) from None
    except ReaderError as error:
        problem = f"a file cannot hold the control character {quote(chr(error.character))}."
        raise invalid(problem, line=text.count("\n", 0, error.position) + 1) from None
    except (AssertionError, ValueError, OverflowError) as error:
        # ruamel asserts on an unknown %YAML version, and lets a bad \U escape through.
        raise invalid(f"not valid YAML: {error}.") from None


def _explain(error: MarkedYAMLError, text: str) -> InvalidError:
    problem, mark = str(error.problem or error.context), error.problem_mark or error.context_mark
    if "'\\t'" in problem:
        hint = "Indent with spaces, not tabs."
    elif "follow up line" in problem:
        hint = "Remove the spaces from the empty line above."
    elif "mapping values" in problem:
        hint = f'{QUOTE_IT} if it holds ": ", as in log: "Alarm: hot". If not, check the indent.'
    elif "quoted scalar" in str(error.context):
        mark, hint = error.context_mark, "Close the quotes, or use single ones around a backslash."
    elif "flow" in str(error.context):
        mark = error.context_mark
        hint = f"Close each bracket. {QUOTE_IT} if it holds one of , : # [ ] {{ }}."
    else:
        hint = f'Check the indent. {QUOTE_IT} if it starts with one of * & ! % @ > | - ` " {{ [.'
    line = text[mark.index - mark.column :].partition("\n")[0]
    if not set(OPENING_QUOTES).isdisjoint(line):
        hint += f" {STRAIGHT_QUOTES}"
    return invalid(f"not valid YAML: {problem}. {hint}", line=mark.line + 1)
