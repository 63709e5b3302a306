name: A room that stays warm after a defrost reaches the manager, though the server went down
use: site.yaml
start: 2027-07-05T02:00:00+03:00
state: {probe: {temperature: 4}, evaporator: {defrosting: true}}
steps:
  - {at: 5m, device: probe, report: {temperature: 9}}
  - {at: 15m, device: probe, report: {temperature: 10}}
  - {at: 20m, device: evaporator, report: {defrosting: false}}
  - {at: 25m, down: 5m}
  - {at: 35m, device: probe, report: {temperature: 13}}
until: 1h10m
expect:
  - {at: 20m, notify: sms, to: "+905550000001", message: The cold room is at 10 °C.}
  - {at: 40m, notify: sms, to: "+905550000002", message: The cold room is at 13 °C.}
  - {at: 1h5m, scene: probe-went-silent}
