"""How commands and messages end: by a result, by a report, by a deadline, or by an edit."""

from collections.abc import Collection, Mapping

from msgspec import structs

from cuelight.engine.model.devices import Device
from cuelight.engine.model.durations import show_duration
from cuelight.engine.model.scalars import Value
from cuelight.engine.rules.operands import RefusedError
from cuelight.engine.rules.scope import StateChange
from cuelight.engine.site.delivery.commands import Commands
from cuelight.engine.site.delivery.messages import Messages
from cuelight.engine.site.inputs import Result
from cuelight.engine.site.runs.lifecycle import Runs
from cuelight.engine.site.state.journal import Journal
from cuelight.engine.site.state.records import Command

OUTCOME_UNKNOWN = "outcome_unknown"
_NOT_CONFIRMED = "not_confirmed"


class Results:
    """Settles pending commands and messages, and tells their runs."""

    def __init__(
        self, journal: Journal, commands: Commands, messages: Messages, runs: Runs
    ) -> None:
        self._journal = journal
        self._commands, self._messages, self._runs = commands, messages, runs

    def take(self, result: Result) -> None:
        """A second result for the same action is ignored."""
        if not result.ok and not result.message:
            result = structs.replace(result, message="the device could not carry it out.")
        if command := self._commands.pending.get(result.action_id):
            if not (result.final or result.ok):
                self._commands.note_handed_out(command)
            elif result.device is None:
                self._take_from_broker(command, result)
            elif result.device == command.device:
                self._take_from_device(command, result)
        elif result.device is None and (message := self._messages.pending.get(result.action_id)):
            if result.final:
                del self._messages.pending[message.id]
            self._runs.deliver(message, result)

    def confirm(
        self, device: Device, values: Mapping[str, Value | None], change: StateChange
    ) -> None:
        for command in self._commands.deadlines.confirmed(device, values, change):
            self._take_from_device(command, Result(command.id, True))

    def expire(self) -> None:
        for command in self._commands.deadlines.expired():
            self._expire(command)

    def check(self, command_id: str) -> None:
        """Is called when the timer of a command's confirmation has fired."""
        command, deadlines = self._commands.pending[command_id], self._commands.deadlines
        confirmation, now = command.confirmation, self._journal.now
        assert confirmation
        if command.is_kept and now >= command.expires_at:
            return self._expire(command)
        is_overdue, within = now >= confirmation.due_at, confirmation.due_at - command.made_at
        message = f"the device did not confirm it within {show_duration(within)}."
        if is_overdue and not deadlines.goes_on(command, confirmation):
            return self._fail(command, _NOT_CONFIRMED, message)
        if deadlines.try_again(command, confirmation):
            self._commands.resend(command, self._runs.open[command.run], is_expected=not is_overdue)
        if is_overdue and not command.is_late:
            command.is_late = True
            if command.is_kept:
                message = "the device is offline, and has not confirmed it in time."
            late = Result(command.id, False, message, _NOT_CONFIRMED, final=False)
            self._runs.deliver(command, late)
        return None

    def withdraw(self, device_ids: Collection[str]) -> None:
        """Fails the undelivered commands that an edit has taken off the whitelist."""
        for command in list(self._commands.pending.values()) if device_ids else ():
            try:
                if command.device in device_ids:
                    self._commands.permitted(command.device, command.command, command.arguments)
            except RefusedError as error:
                self._fail(command, error.code, str(error))

    def _take_from_broker(self, command: Command, result: Result) -> None:
        if result.ok and command.is_kept:
            # The broker had the device's will first, so the command went nowhere.
            return
        if result.ok:
            self._runs.note_delivery(command, "sent")
        if not result.final:
            return
        # Whether it reached the broker or may have, the device is still to be heard.
        if command.confirmation and (result.ok or result.code == OUTCOME_UNKNOWN):
            self._commands.note_sent(command)
        else:
            self._settle(command, result)

    def _take_from_device(self, command: Command, result: Result) -> None:
        self._runs.note_delivery(command, "confirmed" if result.ok else "sent")
        self._settle(command, result)

    def _expire(self, command: Command) -> None:
        life = show_duration(command.expires_at - command.made_at)
        if command.is_handed_out:
            message = f"it had no result within {life}, and a toggle is never sent twice."
            self._fail(command, OUTCOME_UNKNOWN, message)
        elif command.is_kept:
            self._fail(
                command, "expired", f"the device is offline, and was not back within {life}."
            )
        else:
            self._fail(command, "expired", f"it had no result within {life}, and was withdrawn.")

    def _fail(self, command: Command, code: str, message: str) -> None:
        self._settle(command, Result(command.id, False, message, code))

    def _settle(self, command: Command, result: Result) -> None:
        if result.ok:
            self._commands.deadlines.succeed(command)
        self._commands.settle(command.id, ok=result.ok)
        self._runs.deliver(command, result)
