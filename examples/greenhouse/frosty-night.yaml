name: The heater starts when it is night, the greenhouse is cool and a frost is three hours off
use: site.yaml
start: 2027-03-10T20:40:00+03:00
state: {greenhouse: {temperature: 9}}
weather:
  temperature: 6
  hourly: [{temperature: 6}, {temperature: 5}, {temperature: 3}, {temperature: 1}, {temperature: 0}]
steps:
  - {at: 10m, device: greenhouse, report: {temperature: 7}}
  - {at: 35m, device: greenhouse, report: {temperature: 13}}
until: 1h
expect:
  # At 21:00 the forecast moves on, and takes in the frost at 23:00.
  - {at: 20m, device: heater, set: {power: on}}
  - {at: 35m, device: heater, set: {power: off}}
