"""An example of every kind, by its class, for the devices of `HOME`."""

from support.engine import data

EXAMPLES = data("""
    Send: {device: lamp, set: {level: {expr: devices.room.humidity}}}
    Broadcast: {tag: none, set: {level: 1}, spread: 1s}
    SendAmong: {device: {expr: 'devices.door.open ? "lamp" : ""'}, among: lamp, command: blink}
    Notify: {notify: sms, message: "{{ devices.room.note }}"}
    Post: {webhook: hook, with: {open: {expr: devices.door.open}}}
    Log: {log: "{{ devices.door.open }}"}
    Delay: {delay: {expr: devices.flags.count}}
    Wait: {wait: {device: door, attribute: open}, timeout: 1s, else: {enable: b}}
    Branch: {if: {expr: devices.door.open}, then: {run: b}, else: {device: lamp, command: blink}}
    Repeat: {repeat: 2, while: {expr: devices.flags.away}, do: {disable: b}}
    Let: {let: {open: {expr: devices.door.open}}}
    Choose: {choose: [{if: {expr: devices.door.open}, then: {run: b}}], else: {delay: 1s}}
    Parallel: {parallel: [[{delay: 1s}, {run: b}], {device: lamp, command: blink}]}
    Each: {each: n, in: {expr: '[devices.flags.count]'}, do: {device: lamp, command: blink}}
    Stop: {stop: enough}
    Call: {run: b, with: {n: {expr: devices.flags.count}}}
    EmitEvent: {emit: go, with: {open: {expr: devices.door.open}}}
    Enable: {enable: b}
    Disable: {disable: b, for: 1s}
    DeviceTest: {device: room, attribute: humidity, above: 1, hysteresis: 1}
    GroupTest: {tag: none, attribute: open, is: true}
    SunTest: {sun: elevation, above: 1}
    WeatherTest: {weather: temperature, above: 1}
    Window: {after: sunset}
    ExpressionTest: {expr: devices.door.open}
    AllOf: {all: [{expr: devices.door.open}]}
    AnyOf: {any: [{expr: devices.door.open}]}
    Not: {not: {expr: devices.door.open}}
    Change: {device: door, attribute: open, to: true}
    Unchanged: {device: door, attribute: open, unchanged_for: 1h}
    Event: {event: go}
    Startup: {start: true}
    At: {at: "10:30"}
    Every: {every: 1h}
    Cron: {cron: 0 * * * *}
""")
