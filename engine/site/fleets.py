"""Keeping the members of each `for_each` scene in step with the site's devices."""

from collections.abc import Collection, Iterator

from cuelight.engine.model.instants import Instant
from cuelight.engine.rules.fleets import partners_of
from cuelight.engine.rules.scope import Key
from cuelight.engine.site.records import member_key
from cuelight.engine.site.scenes import Scenes
from cuelight.engine.site.schedules import Schedules
from cuelight.engine.validation.definitions import Definition, Plan


class Fleets:
    def __init__(self, definition: Definition, scenes: Scenes, schedules: Schedules) -> None:
        self._definition, self._scenes, self._schedules = definition, scenes, schedules

    def leavers(self, plan: Plan) -> set[str]:
        """To be asked before the site adopts the plan. Each is a member's key."""
        return {key for scene_id in self._scenes.templates for key in self._leavers(scene_id, plan)}

    def follow(
        self, plan: Plan, in_use: Collection[int], long_held: Collection[Key], made_at: Instant
    ) -> None:
        """After the plan's scenes are saved, and its leavers removed."""
        devices = self._definition.devices
        for scene_id, template in self._scenes.templates.items():
            fleet, is_saved = template.scene.for_each, scene_id in plan.scenes
            for device in devices.values() if is_saved else filter(None, plan.devices.values()):
                if fleet and fleet.has(device):
                    old = self._scenes.current.get(member_key(scene_id, device.id))
                    if is_saved or old is None or old.partners != partners_of(device):
                        version = self._scenes.save_member(scene_id, device, in_use, long_held)
                        self._schedules.begin(version, made_at)

    def _leavers(self, scene_id: str, plan: Plan) -> Iterator[str]:
        scene, devices = (
            plan.scenes.get(scene_id, self._definition.scenes[scene_id]),
            self._definition.devices,
        )
        fleet = scene.for_each if scene else None
        for device_id in devices if scene_id in plan.scenes else plan.devices:
            key = member_key(scene_id, device_id)
            if key in self._scenes.current and not (
                fleet and fleet.has(plan.devices.get(device_id, devices[device_id]))
            ):
                yield key
