name: Nobody is woken from Good Friday to Easter Monday
use: site.yaml
start: 2027-03-25T22:00:00+01:00
steps:
  - {at: 30m, device: bedside-button, report: {action: hold}}
until: 2027-03-30T08:00:00+02:00
expect:
  - {at: 30m, device: kitchen-lamp, set: {power: off}}
  - {at: 30m, device: bedroom-lamp, set: {power: off}}
  # The clocks went forward on Sunday.
  - {at: "2027-03-30T06:45:00+02:00", device: bedroom-lamp, set: {power: on}}
