name: An open door warms the room, and the all-clear comes before the manager is told
use: site.yaml
start: 2027-07-05T09:00:00+03:00
state: {probe: {temperature: 4}, door: {open: false}, evaporator: {defrosting: false}}
steps:
  - {at: 1m, device: door, report: {open: true}}
  - {at: 5m, device: probe, report: {temperature: 10}}
  - {at: 10m, device: probe, report: {temperature: 11}}   # the mean is 7
  - {at: 15m, device: probe, report: {temperature: 12}}   # the mean is 10.5
  - {at: 16m, device: door, report: {open: false}}
  - {at: 25m, device: probe, report: {temperature: 4}}
  - {at: 31m, device: probe, report: {temperature: 4}}    # the mean is 7.2
until: 45m
expect:
  - {at: 4m, device: buzzer, set: {power: on}}
  - {at: 15m, notify: sms, to: "+905550000001", message: The cold room is at 12 °C.}
  - {at: 16m, device: buzzer, set: {power: off}}
  - {at: 31m, notify: sms, to: "+905550000001", message: The cold room is cold again.}
