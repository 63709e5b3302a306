site: {id: district, name: A meter fleet, timezone: Europe/Istanbul}

products:
  - id: meter
    attributes:
      voltage: {type: number, unit: V}
      update: {type: enum, values: [idle, installing, installed, failed]}
    commands:
      install: {params: {version: {type: string}}}

devices:
  - {id: meter-1, product: meter, tags: [meters, pilot]}
  - {id: meter-2, product: meter, tags: [meters, pilot]}
  - {id: meter-3, product: meter, tags: [meters, rest]}
  - {id: meter-4, product: meter, tags: [meters, rest]}
  - {id: meter-5, product: meter, tags: [meters, rest]}
  - {id: meter-6, product: meter, tags: [meters, rest]}

# An admin gives each channel its `url`: see docs/notifications.md.
channels:
  - {id: sms}

scenes:
  - id: high-voltage
    for_each: {product: meter}
    when:
      device: this
      attribute: voltage
      above: 253
      for: 1m
      clear: {device: this, attribute: voltage, below: 248, for: 5m}
    then: {notify: sms, to: "+905550000001", message: "High voltage at {{ trigger.device }}", digest: 1m}
    on_clear: {log: "{{ trigger.device }} is back to {{ this.voltage }} V"}

  - id: outage
    when: {tag: meters, attribute: voltage, below: 50, count: {at_least: 3}}
    then: {notify: sms, to: "+905550000001", message: Three meters or more have no supply.}

  - id: update-firmware
    description: The pilot meters go first. The rest follow only if those are well an hour later.
    when: {event: firmware-released}
    mode: single
    then:
      - {tag: pilot, command: install, with: {version: {expr: trigger.data.version}}}
      # Without this, a pilot that never answers would pass on the last release's `installed`.
      - wait: {tag: pilot, attribute: update, is: installing, count: {at_least: 2}}
        timeout: 10m
        else:
          - {notify: sms, to: "+905550000001", message: "The pilots did not begin {{ trigger.data.version }}."}
          - {stop: the pilots did not begin}
      - {delay: 1h}
      - if: {tag: pilot, attribute: update, is: installed, count: {at_least: 2}}
        then:
          - {tag: rest, command: install, with: {version: {expr: trigger.data.version}}, spread: 2h}
          - {log: "Every meter has been sent {{ trigger.data.version }}."}
        else: {notify: sms, to: "+905550000001", message: "A pilot failed {{ trigger.data.version }}. The rest are untouched."}
