site: {id: dairy, name: The cold room, timezone: Europe/Istanbul}

devices:
  - id: probe
    offline_after: 30m
    attributes:
      temperature: {type: number, unit: °C}
  - id: door
    attributes:
      open: {type: boolean}
  - id: buzzer
    attributes:
      power: {type: enum, values: [on, off], writable: true}
  - id: evaporator
    attributes:
      defrosting: {type: boolean}

# An admin gives each channel its `url`: see docs/notifications.md.
channels:
  - {id: sms}

templates:
  - id: too-warm
    message: 'The cold room is at {{ devices["probe"].temperature }} °C.'

scenes:
  - id: too-warm
    description: A defrost may warm the room. If it is still warm afterwards, the alarm starts then.
    when:
      device: probe
      attribute: temperature
      average: 10m
      above: 8
      clear: {device: probe, attribute: temperature, below: 5, for: 5m}
    if: {device: evaporator, attribute: defrosting, is: false, if_unknown: true}
    recheck: true
    then:
      - {notify: sms, to: "+905550000001", template: too-warm}
      - {delay: 20m}
      - {notify: sms, to: "+905550000002", template: too-warm}
    on_clear: {notify: sms, to: "+905550000001", message: The cold room is cold again.}

  - id: door-left-open
    when: {device: door, attribute: open, is: true, for: 3m}
    then: {device: buzzer, set: {power: on}}
    on_clear: {device: buzzer, set: {power: off}}

  - id: probe-went-silent
    when: {device: probe, attribute: online, is: false}
    then: {notify: sms, to: "+905550000001", message: The cold room's probe is silent.}
