"""The commands, flags, settings, routes and metrics that the pages name are the product's."""

import re
from functools import cache
from typing import get_args
from urllib.parse import parse_qs

import pytest
from starlette.routing import Route
from typer.main import get_command

from cuelight.cli.commands import app
from cuelight.engine.model.findings import Finding
from support.manual import PAGES, ROOT, blocks, spans

FLAG = r"(?<![\w-])--[a-z][\w-]*"
METHODS = "GET|POST|PUT|PATCH|DELETE"
# Other programs' flags and routes.
FOREIGN = {"/durum", "/bilgi"}


def _walk(command, words=()):
    yield " ".join(words), command
    for name, each in getattr(command, "commands", {}).items():
        yield from _walk(each, (*words, name))


COMMANDS = dict(_walk(get_command(app)))
OPTIONS = [each for command in COMMANDS.values() for each in command.params]
SETTINGS = {
    name.removeprefix("CUELIGHT_"): option
    # Of the commands that share a setting, the server has the last word.
    for option in (*OPTIONS, *COMMANDS["serve"].params)
    for name in ([option.envvar] if isinstance(option.envvar, str) else option.envvar or ())
}


def flags_of(options):
    return {"--help", *(flag for each in options for flag in (*each.opts, *each.secondary_opts))}


@cache
def text_of(*patterns):
    return "\n".join(path.read_text("utf-8") for each in patterns for path in ROOT.glob(each))


def code_of(page):
    """Each span, and each command of a shell block."""
    shell = (block.text for block in blocks(page) if block.language in ("sh", "console"))
    commands = (each for text in shell for each in re.split(r"\n|&&|\|", text.replace("\\\n", "")))
    return [*spans(page), *commands]


@pytest.mark.parametrize("page", PAGES)
def test_a_command_that_a_page_names_exists_and_takes_its_flags(page):
    for code in code_of(page):
        if match := re.search(r"(?:^|\$ |\$\(|bin/)cuelight ([a-z-].*)", code.strip()):
            code = match[1]
        elif code.partition(" ")[0] not in COMMANDS.keys() - {""}:
            continue
        command = COMMANDS[""]
        for word in code.split():
            if hasattr(command, "commands") and word.isalpha():
                assert word in command.commands, code
                command = command.commands[word]
        assert set(re.findall(FLAG, code)) <= flags_of(command.params), code


@pytest.mark.parametrize("page", PAGES)
def test_a_flag_that_stands_alone_exists(page):
    known = flags_of(OPTIONS) | set(re.findall(FLAG, text_of("benchmarks/*.py")))
    named = {flag for span in spans(page) if span[:2] == "--" for flag in re.findall(FLAG, span)}
    assert named - known == set()


@pytest.mark.parametrize("page", PAGES)
def test_a_setting_that_a_page_names_exists(page):
    named = set(re.findall(r"CUELIGHT_([A-Z_]*[A-Z])\b", text_of(page)))
    # Most are named without the prefix.
    families = {name.partition("_")[0] for name in SETTINGS if "_" in name}
    bare = (re.match(r"([A-Z]+)_[A-Z_]*[A-Z]\b", span) for span in spans(page))
    named |= {match[0] for match in bare if match and match[1] in families}
    of_tests = re.findall(r"CUELIGHT_(TEST_\w+)", text_of("tests/**/*.py"))
    of_compose = re.findall(r"\$\{(\w+)", text_of("compose.yaml"))
    assert named - {*SETTINGS, *of_tests, *of_compose} == set()


def test_a_table_of_settings_gives_their_real_defaults():
    checked = set()
    for table in re.findall(r"^.*\| setting \| default \|.*\n(?:\|.*\n)+", text_of(*PAGES), re.M):
        head, *rows = ([cell.strip() for cell in row.split("|")] for row in table.splitlines())
        for row in rows[1:]:
            names = re.findall(r"`(\w+)`", row[head.index("setting")])
            given = re.findall(
                r"[\w.:/-]+", " ".join(row[head.index("default") :]).replace(",", "")
            )
            for name in SETTINGS.keys() & names if row[head.index("default")] else ():
                if default := SETTINGS[name].default:
                    assert str(default) in given, name
                    checked.add(name)
    assert {"HOST", "KEEP_RUNS", "GUARD_RATE", "WEATHER_PERIOD"} <= checked


def test_every_command_and_setting_is_in_the_manual():
    words = set(re.findall(r"[\w-]+", " ".join(code for page in PAGES for code in code_of(page))))
    assert {word for name in COMMANDS for word in name.split()} - words == set()
    missing = [
        name
        for name, option in SETTINGS.items()
        if words.isdisjoint({name, f"CUELIGHT_{name}", *option.opts})
    ]
    assert missing == []


def _plain(path):
    return re.sub(r"\{\w+\}", "{}", path)


async def test_every_route_and_query_that_a_page_names_is_served(server):
    routes = [
        (method.upper(), _plain(path), {each["name"] for each in operation.get("parameters", ())})
        for path, operations in server.app.openapi()["paths"].items()
        for method, operation in operations.items()
    ]
    routes += [
        ("GET", route.path, set()) for route in server.app.routes if isinstance(route, Route)
    ]

    def is_served(method, path, query):
        """A page leaves out the start that its table has, and without a method also the end."""
        pattern = re.escape(_plain(path or "")) + ("$" if method else "(/|$)")
        return any(
            method in (None, its_method)
            and re.search(pattern, its_path)
            and parse_qs(query or "", keep_blank_values=True).keys() <= parameters
            for its_method, its_path, parameters in routes
        )

    route = rf"(?:({METHODS}) …?)?(/[a-z][\w/{{}}.-]*)?(?:\?(\w+=.*))?"
    named = {span for page in PAGES for span in spans(page)} - FOREIGN
    matches = [match for span in named if (match := re.fullmatch(route, span))]
    assert len(matches) > 50
    assert [match[0] for match in matches if not is_served(*match.groups())] == []


async def test_every_metric_that_a_page_names_is_exported(server):
    exported = (await server.api.get("http://cuelight.test/metrics")).text
    named = set(re.findall(r"\bcuelight_[a-z]\w+", text_of(*PAGES)))
    assert named
    assert named - set(re.findall(r"^# TYPE (\w+)", exported, re.M)) == set()


def test_the_page_on_loops_lists_every_kind_of_finding():
    assert set(get_args(Finding.__annotations__["kind"])) - set(spans("docs/loops.md")) == set()
