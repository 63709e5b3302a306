"""Data as YAML that reads back the same, here and in other programs."""

import re
import sys
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        """Quotes what some version of YAML would not read as text, like `on` or `22:30`."""
        words = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
        plain = (
            re.fullmatch(r"[^\W\d][\w ./-]*|\d+[dhms][\dhms]*", text) and text.lower() not in words
        )
        quotes = "'" if '"' in text and text.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if plain else quotes)

    def represent_number(self, number: float) -> Any:
        """With its tag, if it is so large or small that our reader would keep it as text."""
        plain = re.fullmatch(r"-?\d{1,18}(\.\d+)?", repr(number))
        tag = f"tag:yaml.org,2002:{type(number).__name__}"
        return self.represent_scalar(tag, repr(number), style=None if plain else '"')


_Representer.add_representer(str, _Representer.represent_text)
_Representer.add_representer(int, _Representer.represent_number)
_Representer.add_representer(float, _Representer.represent_number)


def write_yaml(data: object) -> str:
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.Representer = _Representer
    # When ruamel folds a long text, it may add or lose spaces.
    yaml.width = sys.maxsize
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(data, text)
    return text.getvalue()
