name: A leak closes the main and tells the family, once
use: site.yaml
start: 2027-01-09T03:00:00+01:00
state: {leak-sensor: {wet: false}}
steps:
  - {at: 1m, device: leak-sensor, report: {wet: true}}
  - {at: 2m, device: leak-sensor, report: {wet: true}}
until: 10m
expect:
  - {at: 1m, device: water-main, command: close}
  - {at: 1m, notify: push, to: family}
