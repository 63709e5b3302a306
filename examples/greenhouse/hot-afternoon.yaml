name: The vent opens on a hot afternoon, and closes though the server went down
use: site.yaml
start: 2027-06-14T13:00:00Z
state: {greenhouse: {temperature: 24}}
steps:
  - {at: 1m, device: greenhouse, report: {temperature: 33}}
  - {at: 2m, down: 30s}
  - {at: 20m, device: greenhouse, report: {temperature: 25}}
until: 1h
expect:
  - {at: 3m, device: vent, command: open, with: {percent: 80}}
  - {at: 20m, device: vent, command: close}
  - {at: 50m, scene: sensor-went-silent}
