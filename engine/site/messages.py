"""Notifications and posts to webhooks: worked out at once, and pending until they have a result."""

from typing import Any

from msgspec import structs

from cuelight.engine.model.actions import Notify, Post
from cuelight.engine.model.faults import quote
from cuelight.engine.model.limits import MAX_PENDING_MESSAGES
from cuelight.engine.model.outlets import read_recipient
from cuelight.engine.model.scalars import short_key
from cuelight.engine.rules.scope import Scope
from cuelight.engine.site import timer_kinds
from cuelight.engine.site.actions import render, work_out
from cuelight.engine.site.commands import RefusedError
from cuelight.engine.site.journal import Journal
from cuelight.engine.site.memory import Digest, RowKind
from cuelight.engine.site.records import Message, Run, Step, public_id
from cuelight.engine.validation.outlets import OutletKey, Outlets

# The characters of a digest. A text message of this length is two parts.
_LENGTHS, _USUAL_LENGTH = {"sms": 306, "email": 20_000}, 1_000
_FOR_THE_COUNT = len("and 100,000 more")


def _gone(noun: str, name: str) -> RefusedError:
    return RefusedError("not_allowed", f"the {noun} {quote(name)} has been removed.")


class Messages:
    """Each action fills in the step that it is given, or raises RefusedError."""

    def __init__(self, journal: Journal, outlets: Outlets) -> None:
        self._journal, self._outlets = journal, outlets
        self.pending: dict[str, Message] = {}
        # By scene, channel and recipient.
        self.digests: dict[str, Digest] = {}

    def notify(self, run: Run, step: Step, action: Notify, to: str, scope: Scope) -> None:
        step.action = {"notify": action.notify}
        if (channel := self._outlets.channel(action.notify)) is None:
            raise _gone("channel", action.notify)
        step.action |= (
            {"channel": channel.type} if channel.type not in (None, action.notify) else {}
        )
        title, text = action.title, action.message
        if action.template is not None:
            step.action["template"] = action.template
            if (template := self._outlets.template(action.template)) is None:
                raise _gone("template", action.template)
            title, text = title or template.title, template.message
        values = self._values(step, action, scope)
        scope = structs.replace(scope, variables=values)
        if to:
            try:
                step.action["to"] = read_recipient(render(to, scope), channel.type)
            except ValueError as error:
                raise RefusedError("invalid_recipient", str(error)) from None
        if title:
            # It may become a header, which a line break would end and where =? starts an encoding.
            step.action["title"] = " ".join(render(title, scope).replace("=?", "= ?").split())
        step.action["message"] = render(text or "", scope)
        outlet = "channels", channel.id
        key = f"{run.scene}#{channel.id}#{short_key(step.action.get('to', ''))}"
        if action.digest and (digest := self.digests.get(key)):
            text, room = step.action["message"], _LENGTHS.get(channel.type or "", _USUAL_LENGTH)
            if (
                digest.more
                or sum(len(each) + 1 for each in (*digest.texts, text)) > room - _FOR_THE_COUNT
            ):
                digest.more += 1
            else:
                digest.texts.append(text)
            step.status, self._journal.changes.rows[RowKind.DIGEST, key] = "digested", digest
            return
        self._send(run, step, outlet)
        if action.digest:
            shared = {name: value for name, value in step.action.items() if name != "with"}
            digest = self.digests[key] = Digest(run.scene, outlet, shared, run.is_reserved)
            self._journal.changes.rows[RowKind.DIGEST, key] = digest
            self._journal.set_timer(f"{timer_kinds.DIGEST}/{key}", step.at + action.digest)

    def close_digest(self, key: str) -> Digest | None:
        """Returns it if it has gathered anything."""
        digest, self._journal.changes.rows[RowKind.DIGEST, key] = self.digests.pop(key), None
        return digest if digest.texts or digest.more else None

    def send_digest(self, run: Run, step: Step, digest: Digest) -> None:
        rest = [f"{'and ' if digest.texts else ''}{digest.more:,} more"] if digest.more else []
        step.action = digest.action | {"message": "\n".join([*digest.texts, *rest])}
        self._send(run, step, digest.outlet)

    def post(self, run: Run, step: Step, action: Post, scope: Scope) -> None:
        step.action = {"webhook": action.webhook}
        if ("webhooks", action.webhook) not in self._outlets.all:
            raise _gone("webhook", action.webhook)
        self._values(step, action, scope)
        self._send(run, step, ("webhooks", action.webhook))

    def _values(self, step: Step, action: Notify | Post, scope: Scope) -> dict[str, Any]:
        values = {name: work_out(value, scope) for name, value in action.with_.items()}
        step.action |= {"with": values} if values else {}
        return values

    def _send(self, run: Run, step: Step, outlet: OutletKey) -> None:
        if len(self.pending) >= MAX_PENDING_MESSAGES:
            limit = f"the site has the limit of {MAX_PENDING_MESSAGES:,} messages waiting."
            raise RefusedError("too_many_messages", limit)
        step.status, step.number = "pending", self._journal.next_number()
        message_id = public_id(self._journal.memory.token, step.number)
        message = Message(message_id, step.number, run.number, step.at, outlet, step.action)
        self.pending[message_id] = run.messages[message_id] = message
        self._journal.changes.messages.append(message)
