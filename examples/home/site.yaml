site: {id: cottage, name: A home, timezone: Europe/Berlin, latitude: 52.52, longitude: 13.4, country: DE}

products:
  - id: radiator
    attributes:
      setpoint: {type: number, unit: °C, min: 5, max: 28, writable: true}
  - id: window
    attributes:
      open: {type: boolean}
  - id: lamp
    attributes:
      power: {type: enum, values: [on, off], writable: true}

devices:
  - {id: kitchen-radiator, product: radiator}
  - {id: bedroom-radiator, product: radiator}
  - {id: kitchen-window, product: window, links: {radiator: kitchen-radiator}}
  - {id: bedroom-window, product: window, links: {radiator: bedroom-radiator}}
  - {id: kitchen-lamp, product: lamp, tags: lights}
  - {id: bedroom-lamp, product: lamp, tags: lights}
  - id: bedside-button
    attributes:
      action: {type: enum, values: [single, hold], momentary: true}
  - id: leak-sensor
    attributes:
      wet: {type: boolean}
  - id: water-main
    commands: {close: {}}

# An admin gives each channel its `url`: see docs/notifications.md.
channels:
  - {id: push}

scenes:
  - id: wake-up
    when: {at: "06:45", days: workdays}
    then: {device: bedroom-lamp, set: {power: on}}

  - id: good-night
    when: {device: bedside-button, attribute: action, is: hold}
    then: {tag: lights, set: {power: off}}

  - id: no-heating-with-a-window-open
    for_each: {product: window}
    when: {device: this, attribute: open, is: true, for: 2m}
    then: {device: this.radiator, set: {setpoint: 7}}
    on_clear: {device: this.radiator, set: {setpoint: 20}}

  - id: leak
    when: {device: leak-sensor, attribute: wet, is: true}
    then:
      - {device: water-main, command: close}
      - {notify: push, to: family, message: There is water on the floor. Closing the main.}
