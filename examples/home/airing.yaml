name: A window that stays open turns down its own radiator, and no other
use: site.yaml
start: 2027-01-09T10:00:00+01:00
state: {kitchen-window: {open: false}, bedroom-window: {open: false}}
steps:
  - {at: 1m, device: kitchen-window, report: {open: true}}
  - {at: 1m30s, device: bedroom-window, report: {open: true}}
  - {at: 2m, device: kitchen-window, report: {open: false}}
  - {at: 15m, device: bedroom-window, report: {open: false}}
until: 30m
expect:
  - {at: 3m30s, device: bedroom-radiator, set: {setpoint: 7}}
  - {at: 15m, device: bedroom-radiator, set: {setpoint: 20}}
