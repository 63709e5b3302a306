name: The hall light follows the latest motion, until everyone leaves
use: site.yaml
start: 2027-01-04T19:00:00Z
state: {hall-sensor: {motion: false, lux: 3}}
steps:
  - {at: 10s, device: hall-sensor, report: {motion: true}}
  - {at: 30s, device: hall-sensor, report: {motion: false}}
  - {at: 1m, device: hall-sensor, report: {motion: true}}
  - {at: 1m20s, device: hall-sensor, report: {motion: false}}
  - {at: 10m, event: leaving}
  - {at: 11m, device: hall-sensor, report: {motion: true}}
until: 30m
expect:
  - {at: 10s, device: hall-lamp, set: {power: "on"}}
  - {at: 1m, device: hall-lamp, set: {power: "on"}}
  - {at: 3m20s, device: hall-lamp, set: {power: "off"}}
  - {at: 10m, device: house, set: {mode: away}}
