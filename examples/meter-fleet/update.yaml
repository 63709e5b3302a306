name: An update goes to the pilots, then to the rest over two hours, through a restart
use: site.yaml
start: 2027-02-02T01:00:00+03:00
steps:
  - {at: 1m, event: firmware-released, data: {version: 2.4.0}}
  - {at: 2m, device: meter-1, report: {update: installing}}
  - {at: 2m, device: meter-2, report: {update: installing}}
  - {at: 9m, device: meter-1, report: {update: installed}}
  - {at: 12m, device: meter-2, report: {update: installed}}
  - {at: 1h40m, down: 5m}
until: 4h
expect:
  - {at: 1m, device: meter-1, command: install, with: {version: 2.4.0}}
  - {at: 1m, device: meter-2, command: install, with: {version: 2.4.0}}
  - {at: 1h2m, device: meter-3, command: install, with: {version: 2.4.0}}
  - {at: 1h32m, device: meter-4, command: install}
  - {at: 2h2m, device: meter-5, command: install}
  - {at: 2h32m, device: meter-6, command: install}
  - {at: 2h32m, log: Every meter has been sent 2.4.0.}
