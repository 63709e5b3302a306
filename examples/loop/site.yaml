# Two scenes that undo each other. `cuelight check` warns of it.
devices:
  - id: fan
    attributes:
      power: {type: enum, values: ["on", "off"], writable: true}

scenes:
  - id: fan-off
    when: {device: fan, attribute: power, is: "on"}
    then: {device: fan, set: {power: "off"}}

  - id: fan-on
    when: {device: fan, attribute: power, is: "off"}
    then: {device: fan, set: {power: "on"}}
