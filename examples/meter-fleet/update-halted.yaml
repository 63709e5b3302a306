name: An update goes no further if the pilots are silent, or if one fails
use: site.yaml
start: 2027-02-02T01:00:00+03:00
state: {meter-1: {update: installed}, meter-2: {update: installed}}
steps:
  - {at: 1m, event: firmware-released, data: {version: 2.5.0}}
  - {at: 1h, event: firmware-released, data: {version: 2.5.1}}
  - {at: 1h1m, device: meter-1, report: {update: installing}}
  - {at: 1h1m, device: meter-2, report: {update: installing}}
  - {at: 1h8m, device: meter-1, report: {update: installed}}
  - {at: 1h9m, device: meter-2, report: {update: failed}}
until: 5h
expect:
  - {at: 1m, device: meter-1, command: install}
  - {at: 1m, device: meter-2, command: install}
  - {at: 11m, notify: sms, message: The pilots did not begin 2.5.0.}
  - {at: 1h, device: meter-1, command: install}
  - {at: 1h, device: meter-2, command: install}
  - {at: 2h1m, notify: sms, message: A pilot failed 2.5.1. The rest are untouched.}
