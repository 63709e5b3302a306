# Each scene is left halfway, and later makes the speaker say what has resumed.
site: {id: home, latitude: 52.52, longitude: 13.4, timezone: UTC}
products:
  - {id: meter, transport: http, attributes: {voltage: {type: number}}}
  - id: pump
    transport: http
    attributes: {power: {type: enum, values: [on, off], writable: true}}
    commands: {toggle: {toggles: power}}
devices:
  - {id: speaker, transport: http, attributes: {say: {type: string, writable: true}}}
  - {id: door, attributes: {open: {type: boolean}}, mqtt: {state_topic: hall/door}}
  - {id: room, transport: http, attributes: {temperature: {type: number}}}
  - {id: probe, transport: http, offline_after: 7m, attributes: {level: {type: number}}}
  - {id: flags, virtual: true, attributes: {away: {type: boolean, writable: true, initial: false}}}
  - {id: pump-1, product: pump, tags: pumps}
  - {id: pump-2, product: pump, tags: pumps}
  - {id: valve, product: pump, confirm_within: 9m}
  - {id: gate, product: pump}
channels: [{id: sms}]
templates: [{id: note, message: "Note {{ trigger.data.n }}"}]
scenes:
  - id: delay
    when: {device: door, attribute: open, is: true}
    then: [{delay: 1m}, {device: speaker, set: {say: delay}}]
  - id: hold
    when: {device: door, attribute: open, is: true, for: 2m}
    then: {device: speaker, set: {say: hold}}
  - id: timeout
    when: {event: go}
    then: {wait: {event: never}, timeout: 3m, else: {device: speaker, set: {say: timeout}}}
  - id: queue
    when: {event: note}
    mode: queued
    then: [{delay: 4m}, {device: speaker, set: {say: {expr: trigger.data.n}}}]
  - id: repeat
    when: {event: go}
    then: {repeat: 2, do: [{delay: 5m}, {device: speaker, set: {say: lap}}]}
  - {id: every, when: {every: 6m, count: 1}, then: {device: speaker, set: {say: every}}}
  - id: silence
    when: {device: probe, attribute: online, is: false}
    then: {device: speaker, set: {say: offline}}
  - id: confirm
    when: {event: go}
    then: [{device: valve, set: {power: on}}, {device: gate, command: toggle, expires_after: 1h}]
    on_failure: {device: speaker, set: {say: unconfirmed}}
  - {id: cron, when: {cron: "11 7 * * *"}, then: {device: speaker, set: {say: cron}}}
  - id: window
    when: {after: "07:12", before: "08:00"}
    then: {device: speaker, set: {say: window}}
  - id: edited
    when: {event: go}
    then: [{run: inner}, {device: speaker, set: {say: old version}}]
  - {id: inner, then: {delay: 13m}}
  - id: spread
    when: {event: go}
    then: [{tag: pumps, set: {power: off}, spread: 28m}, {device: speaker, set: {say: spread}}]
  - id: snooze
    when: {event: go}
    then: [{disable: snoozed, for: 15m}, {device: flags, set: {away: true}}]
  - id: snoozed
    when: {every: 8m, count: 1}
    if: {device: flags, attribute: away, is: true}
    then: {device: speaker, set: {say: awake}}
  - id: cooldown
    when: {event: note}
    cooldown: 1h
    then: {device: speaker, set: {say: unsent}}
  - id: digest
    when: {event: note}
    then: {notify: sms, to: "+15555550100", template: note, digest: 2m}
  - {id: post, when: {event: go}, then: {webhook: hook, with: {level: 1}}}
  - id: wait
    when: {event: go}
    then:
      - wait: {device: room, attribute: temperature, above: 25, average: 10m}
      - {device: speaker, set: {say: average}}
  - id: alarm
    for_each: {product: meter}
    when: {device: this, attribute: voltage, above: 253}
    then: {log: high}
    on_clear: {device: speaker, set: {say: {expr: trigger.device}}}
  - id: rain
    when: {weather: precipitation, next: 6h, above: 2}
    then: {device: speaker, set: {say: rain}}
  - id: loop
    when: {device: pump-1, attribute: power}
    then: {device: pump-1, command: toggle}
