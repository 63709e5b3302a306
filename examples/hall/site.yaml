site: {id: home}

devices:
  - id: hall-sensor
    attributes:
      motion: {type: boolean}
      lux: {type: number, unit: lx}
  - id: hall-lamp
    attributes:
      power: {type: enum, values: ["on", "off"], writable: true}
  - id: house
    virtual: true
    attributes:
      mode: {type: enum, values: [home, away], initial: home}

scenes:
  - id: hall-light
    when: {device: hall-sensor, attribute: motion, is: true}
    if:
      - {device: hall-sensor, attribute: lux, below: 20}
      - {device: house, attribute: mode, is: home}
    then:
      - {device: hall-lamp, set: {power: "on"}}
      - {wait: {device: hall-sensor, attribute: motion, is: false}, timeout: 10m}
      - {delay: 2m}
    finally: {device: hall-lamp, set: {power: "off"}}

  - id: leave
    when: {event: leaving}
    then: {device: house, set: {mode: away}}
