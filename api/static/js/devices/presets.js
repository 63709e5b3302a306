// The usual kinds of device, each with the names and ranges that a firmware really uses.

const boolean = (name, more) => ({ type: "boolean", name, ...more });
const relay = (name) => boolean(name, { writable: true });
const switching = (...values) => ({ type: "enum", values, writable: true });
const level = (max, name) => {
  return { type: "number", name, ...(max === 100 && { unit: "%" }), min: 0, max, writable: true };
};
const reading = (unit, name) => ({ type: "number", name, unit });
// A firmware knows more gestures than anyone wants listed.
const press = (name, ...values) => {
  return { type: "enum", name, values, open_ended: true, momentary: true };
};

const POWER = switching("on", "off");
const CLIMATE = { temperature: reading("°C"), humidity: reading("%") };
const USUAL = {
  "Lamp or plug": { power: POWER },
  Dimmer: { power: POWER, brightness: level(100) },
  "Motion sensor": { motion: boolean() },
  "Door or window": { open: boolean() },
  Thermometer: CLIMATE,
  Button: { press: { type: "enum", values: ["single", "double"], momentary: true } },
  "Something else": {},
};

// By format, where it differs.
const PRESETS = {
  plain: {
    Dimmer: { brightness: level(100) },
    Thermometer: { temperature: reading("°C") },
  },
  zigbee2mqtt: {
    "Lamp or plug": { state: switching("ON", "OFF") },
    Dimmer: { state: switching("ON", "OFF"), brightness: level(254) },
    "Motion sensor": { occupancy: boolean() },
    "Door or window": { open: boolean(), contact: boolean() },
    Button: { action: press(undefined, "single", "double", "hold") },
  },
  tasmota: {
    "Lamp or plug": { POWER: relay("power") },
    Dimmer: { POWER: relay("power"), Dimmer: level(100, "brightness") },
    "Motion sensor": { Switch1: boolean("motion") },
    "Door or window": { Switch1: boolean("closed") },
    Thermometer: {
      "AM2301.Temperature": reading("°C", "temperature"),
      "AM2301.Humidity": reading("%", "humidity"),
    },
    Button: { "Button1.Action": press("press", "SINGLE", "DOUBLE", "HOLD") },
  },
  shelly: {
    "Lamp or plug": { "switch:0.output": relay("power") },
    Dimmer: { "light:0.output": relay("power"), "light:0.brightness": level(100, "brightness") },
    "Motion sensor": { "input:0.state": boolean("motion") },
    "Door or window": { "input:0.state": boolean("closed") },
    Thermometer: {
      "temperature:0.tC": reading("°C", "temperature"),
      "humidity:0.rh": reading("%", "humidity"),
    },
    Button: { "input:0.event": press("press", "single_push", "double_push", "long_push") },
  },
  esphome: {
    "Lamp or plug": { relay: relay("power") },
    Dimmer: { "light.lamp": relay("power"), "light.lamp.brightness": level(255, "brightness") },
    "Door or window": { door: boolean("open") },
    Button: { "event.button": press("press", "single", "double") },
  },
};

export const KINDS = Object.keys(USUAL);

/** Its attributes. */
export const presetOf = (kind, format) =>
  JSON.parse(JSON.stringify(PRESETS[format]?.[kind] ?? USUAL[kind]));
