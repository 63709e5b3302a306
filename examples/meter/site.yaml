site: {id: grid}

devices:
  - id: "400000011D081B70"
    metadata: {iccid: "8990000000000000001", imei: "350000000000001", firmware: "2.3.0"}
    attributes:
      voltage_rms_l1: {type: number, unit: V}

# An admin gives each channel its `url`: see docs/notifications.md.
channels:
  - {id: sms}
  - {id: email}

templates:
  - id: voltage_high_warning
    title: High voltage
    message: "Meter {{ trigger.device }} reads {{ trigger.value }} V, over the limit of {{ trigger.threshold }} V."

webhooks:
  - {id: billing, url: "https://billing.example.com/hook", events: "action.*"}

scenes:
  - id: high-voltage
    when: {device: "400000011D081B70", attribute: voltage_rms_l1, above: 253}
    then: {notify: sms, to: "+905550000001", template: voltage_high_warning}
    on_failure: {notify: email, to: ops@example.com, template: voltage_high_warning}
