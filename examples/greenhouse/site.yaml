site: {id: farm, name: The greenhouse, timezone: Europe/Istanbul, latitude: 37.87, longitude: 32.49}

devices:
  - id: greenhouse
    offline_after: 30m
    attributes:
      temperature: {type: number, unit: °C, stale_after: 30m}
  - id: vent
    attributes:
      position: {type: number, unit: "%", min: 0, max: 100}
    commands:
      open:
        params: {percent: {type: number, min: 1, max: 100}}
        sets: {position: {param: percent}}
      close: {sets: {position: 0}}
  - id: heater
    attributes:
      power: {type: enum, values: [on, off], writable: true}

scenes:
  - id: air-the-greenhouse
    when: {device: greenhouse, attribute: temperature, above: 30, hysteresis: 2, for: 2m}
    then:
      - device: vent
        command: open
        with: {percent: {expr: 'min(100, 50 + (trigger.value - 30) * 10)'}}
      - wait: {device: greenhouse, attribute: temperature, below: 26}
        timeout: 2h
    finally: {device: vent, command: close}

  - id: sensor-went-silent
    when: {device: greenhouse, attribute: online, is: false}
    then: {log: The greenhouse sensor has been silent for half an hour.}

  - id: heat-before-a-frost
    when:
      all:
        - {after: sunset, before: sunrise}
        - {weather: temperature, next: 3h, take: min, below: 2}
        - {device: greenhouse, attribute: temperature, below: 8}
    then:
      - {device: heater, set: {power: on}}
      - wait: {device: greenhouse, attribute: temperature, above: 12}
        timeout: 6h
    finally: {device: heater, set: {power: off}}
