name: A high voltage sends an SMS
use: site.yaml
start: 2027-01-04T05:00:00Z
state: {"400000011D081B70": {voltage_rms_l1: 231}}
steps:
  - {at: 2m, device: "400000011D081B70", report: {voltage_rms_l1: 257.4}}
until: 10m
expect:
  - at: 2m
    notify: sms
    to: "+905550000001"
    message: Meter 400000011D081B70 reads 257.4 V, over the limit of 253 V.
