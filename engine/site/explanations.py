"""Why a scene is or is not running now. Nothing here changes the site."""

from typing import Any

from cuelight.engine.model.conditions import Trigger
from cuelight.engine.model.findings import Finding
from cuelight.engine.model.instants import Instant, show_instant
from cuelight.engine.model.scenes import Scene
from cuelight.engine.model.words import count, describe
from cuelight.engine.rules.nodes import (
    RIPE,
    Changed,
    Formula,
    Hold,
    Junction,
    Latch,
    Negation,
    Node,
    Posted,
    compile_condition,
)
from cuelight.engine.rules.references import TriggerReference
from cuelight.engine.rules.scope import QUIET, Scope
from cuelight.engine.site.records import public_id
from cuelight.engine.site.site import Site
from cuelight.engine.site.versions import Watch

_Data = dict[str, Any]


def findings_of(site: Site, scene_id: str) -> list[Finding]:
    watch = site.true_trigger(scene_id)
    return [] if watch is None else [_already_true(scene_id, watch.rule.source)]


def findings_of_draft(site: Site, scene: Scene) -> list[Finding]:
    scope = Scope(site.devices.values)
    true = next((each for each in scene.when if compile_condition(each).truth(scope)), None)
    return [] if true is None else [_already_true(scene.id, true)]


def _already_true(scene_id: str, trigger: Trigger) -> Finding:
    message = f"{describe(trigger)} already, so {scene_id} starts only after that has been false."
    return Finding("already_true", "notice", (scene_id,), message)


def explain(site: Site, scene_id: str, now: Instant) -> _Data:
    version, memory = site.scenes.current[scene_id], site.scenes.memories[scene_id]
    scene = version.scene
    triggers, gates = version.tests.get("/when", []), version.tests.get("/if", [])
    cooldown_until = (memory.started_at or 0) + (scene.cooldown or 0)
    explanation = {
        "scene_id": scene_id,
        "version": memory.version,
        "enabled": memory.enabled,
        "snoozed_until": memory.snoozed_until and show_instant(memory.snoozed_until),
        "when": [
            _watch(site, watch, f"/when/{index}")
            | {"id": scene.when[index].id, "armed": not watch.memory.spent}
            for index, watch in enumerate(triggers)
        ],
        "if": [_watch(site, watch, f"/if/{index}") for index, watch in enumerate(gates)],
        "cooldown_until": show_instant(cooldown_until) if cooldown_until > now else None,
        "mode": scene.mode,
        "waiting_runs": [
            public_id(site.journal.memory.token, run.number) for run in site.runs.active(scene_id)
        ],
    }
    return {"summary": _summary(explanation, triggers, gates)} | explanation


def _watch(site: Site, watch: Watch, path: str) -> _Data:
    return _node(watch.rule, path, site.watches.scope(watch, QUIET))


def _node(node: Node, path: str, scope: Scope) -> _Data:
    data: _Data = {"path": path, "text": describe(node.source), "result": node.truth(scope)}
    match node:
        case Hold():
            mark = scope.marks.get(node.slot)
            inner = _node(node.part, path, scope)
            due_at = None if mark is None or mark == RIPE else show_instant(mark)
            return inner | data | {"hold": {"inner_result": inner["result"], "due_at": due_at}}
        case Junction():
            word = "any" if node.deciding else "all"
            parts = [_node(p, f"{path}/{word}/{i}", scope) for i, p in enumerate(node.parts)]
            return data | {"parts": parts}
        case Negation():
            return data | {"parts": [_node(node.part, f"{path}/not", scope)]}
        case Formula():
            references = node.expression.references.values()
            return data | {"values": {each.text: each.lookup(scope) for each in references}}
        case Latch():
            data["latched"] = node.slot in scope.marks
    for key in node.own_keys():
        data |= {"device": key[0], "attribute": key[1], "value": scope.value(key)}
    return data


def _summary(explanation: _Data, triggers: list[Watch], gates: list[Watch]) -> str:
    if not explanation["enabled"]:
        return "It is disabled."
    if until := explanation["snoozed_until"]:
        return f"It is snoozed until {until}."
    sentences = list(map(_trigger_sentence, triggers, explanation["when"]))
    if not triggers:
        sentences.append("It has no trigger: it runs by hand, or from another scene.")
    for watch, gate in zip(gates, explanation["if"], strict=True):
        if gate["result"] is False or (gate["result"] is None and not _reads_trigger(watch)):
            word = "unknown" if gate["result"] is None else "false"
            sentences.append(f"It would be skipped now, since this is {word}: {gate['text']}.")
    if until := explanation["cooldown_until"]:
        sentences.append(f"Its cooldown lasts until {until}.")
    if runs := explanation["waiting_runs"]:
        sentences.append(f"It has {count(len(runs), 'run')} waiting.")
    return " ".join(sentences)


def _trigger_sentence(watch: Watch, trigger: _Data) -> str:
    text = trigger["text"]
    if isinstance(watch.rule, Posted):
        return f"It waits for the {text}."
    if not trigger["armed"]:
        return f"This has been true, and must be false before it fires again: {text}."
    if due_at := trigger.get("hold", {}).get("due_at"):
        return f"It fires at {due_at}, if this lasts: {text}."
    if trigger["result"] is None and not isinstance(watch.rule, Changed):
        return f"It waits until {text}; a value is unknown."
    return f"It waits until {text}."


def _reads_trigger(watch: Watch) -> bool:
    formulas = (node for node in watch.rule.walk() if isinstance(node, Formula))
    references = (each for node in formulas for each in node.expression.references.values())
    return any(isinstance(each, TriggerReference) for each in references)
