name: Three alarms make two messages, each meter clears alone, and an outage is one message
use: site.yaml
start: 2027-02-02T14:00:00+03:00
steps:
  - {at: 1m, device: meter-1, report: {voltage: 258}}
  - {at: 1m5s, device: meter-2, report: {voltage: 257}}
  - {at: 1m9s, device: meter-3, report: {voltage: 259}}
  - {at: 10m, device: meter-1, report: {voltage: 231}}
  - {at: 10m, device: meter-2, report: {voltage: 250}}
  - {at: 20m, device: meter-4, report: {voltage: 0}}
  - {at: 20m, device: meter-5, report: {voltage: 0}}
  - {at: 21m, device: meter-6, report: {voltage: 0}}
until: 30m
expect:
  - {at: 2m, notify: sms, message: High voltage at meter-1}
  - {at: 3m, notify: sms, message: "High voltage at meter-2\nHigh voltage at meter-3"}
  - {at: 15m, log: meter-1 is back to 231 V}
  - {at: 21m, scene: outage}
