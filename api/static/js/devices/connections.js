// The ways in which a device is reached, and the fields that each needs.

import { h } from "../dom.js";
import { Fields, isSet } from "../parts/fields.js";
import { own, without } from "../shapes.js";
import { field, select, wide } from "../widgets.js";

const KEYS = ["virtual", "transport", "mqtt"];
const TASMOTA = "%prefix%/";

// Each topic has its key, its label, and what it is if it is left empty.
const OWN_TOPICS = [
  ["state_topic", "State topic", "cuelight/{site}/{device}/state"],
  ["command_topic", "Command topic", "cuelight/{site}/{device}/set"],
  ["availability_topic", "Availability topic", "None"],
];
const generic = (label, format, hint) => {
  return { label, hint, keys: format ? { mqtt: { format } } : {}, topics: OWN_TOPICS };
};
const firmware = (label, format, topic, hint) => {
  return { label, hint, keys: { mqtt: { format } }, topics: [topic], isFirmware: true };
};
const bridge = (label, format, topic) => ({
  ...firmware(label, format, ["base_topic", "Base topic", topic, { required: true }]),
  keys: { mqtt: { format, base_topic: topic } },
  hint: "This one device stands for the whole system. What that announces appears by itself.",
  isBridge: true,
});

const CONNECTIONS = {
  json: generic("MQTT, JSON", null, 'It reports {"power": "on"}, and gets commands with an id.'),
  flat: generic("MQTT, flat JSON", "flat", 'It reports {"power": "on"}, and gets the same.'),
  plain: generic("MQTT, a plain value", "plain", "It reports a bare value, and gets the same."),
  zigbee2mqtt: firmware(
    "Zigbee2MQTT, one device",
    "zigbee2mqtt",
    ["state_topic", "Its topic", "zigbee2mqtt/{device}"],
    "Name its attributes as in its Exposes.",
  ),
  tasmota: firmware(
    "Tasmota, one device",
    "tasmota",
    [
      "base_topic",
      "Its topic",
      "{device}",
      {
        show: (topic) => String(topic).replace(TASMOTA, (all, at) => (at ? all : "")),
        read: (text) => (text.includes("%prefix%") ? "" : TASMOTA) + text.trim(),
      },
    ],
    "Name its attributes as in Tasmota’s JSON, such as DS18B20.Temperature. " +
      "A switch needs SetOption114 1, and a button SetOption73 1.",
  ),
  shelly: firmware(
    "Shelly, from Gen2 on",
    "shelly",
    ["base_topic", "MQTT prefix", "{device}"],
    "Name its attributes by their component, such as switch:0.apower.",
  ),
  esphome: firmware(
    "ESPHome",
    "esphome",
    ["base_topic", "Topic prefix", "{device}"],
    "Name its attributes as its own entities, in lower case and with _ for a space.",
  ),
  "zigbee2mqtt bridge": bridge("Zigbee2MQTT, all its devices", "zigbee2mqtt", "zigbee2mqtt"),
  "tasmota bridge": bridge("Tasmota, all its devices", "tasmota", "tasmota/discovery"),
  homeassistant: bridge("Home Assistant’s discovery", "homeassistant", "homeassistant"),
  http: {
    label: "HTTP",
    keys: { transport: "http" },
    hint: "It posts its reports and asks for its commands, with a key of its own.",
  },
  amqp: { label: "AMQP", keys: { transport: "amqp" }, hint: "A connector of yours speaks for it." },
  virtual: {
    label: "None, it is virtual",
    keys: { virtual: true },
    hint: "The server keeps its values, as for a mode or a counter.",
  },
};

function idOf({ virtual, transport, mqtt }) {
  const [way, format] = [transport ?? "mqtt", mqtt?.format ?? "json"].map((word) =>
    String(word).toLowerCase(),
  );
  if (isSet(virtual)) return "virtual";
  if (way !== "mqtt") return way;
  const base = String(mqtt?.base_topic ?? "");
  const isBridge = { zigbee2mqtt: base, tasmota: /^(?!.*%prefix%).*\/discovery\/?$/.test(base) };
  return own(isBridge, format) ? `${format} bridge` : format;
}

export function connectionOf(device) {
  const id = idOf(device);
  return { id, topics: [], ...(own(CONNECTIONS, id) ?? { label: id }) };
}

/** What is chosen in one form. Going back to an earlier choice brings its topics back. */
export class ConnectionFields {
  #earlier = new Map();

  /** `checks` are the server's, and tell which brokers it has. */
  constructor(site, checks, { mayUseAnyTopic, isProduct }) {
    const isOffered = ([id, { isFirmware, isBridge }]) =>
      (mayUseAnyTopic || !isFirmware) &&
      !(isBridge && isProduct) &&
      (id !== "amqp" || checks.rabbitmq);
    const offered = Object.entries(CONNECTIONS).filter(isOffered);
    Object.assign(this, { site, checks, mayUseAnyTopic, offered: offered.map(([id]) => id) });
  }

  #choose(draft, id) {
    const [old, fresh] = [connectionOf(draft), CONNECTIONS[id]];
    this.#earlier.set(old.id, Object.fromEntries(KEYS.map((key) => [key, draft[key]])));
    const keys = structuredClone(fresh.keys ?? {});
    if (old.topics === OWN_TOPICS && fresh.topics === OWN_TOPICS) {
      const mqtt = { ...keys.mqtt, ...without(draft.mqtt ?? {}, ["format"]) };
      if (Object.keys(mqtt).length) keys.mqtt = mqtt;
    } else Object.assign(keys, this.#earlier.get(id));
    for (const key of KEYS) new Fields(draft).set(key, keys[key]);
  }

  /** A product that says how it is reached leaves no choice. */
  choice(draft, product, changed) {
    const present = connectionOf(withProduct(draft, product));
    const ids = [...new Set([...this.offered, present.id])];
    const options = ids.map((id) => [id, own(CONNECTIONS, id)?.label ?? id]);
    const onchange = ({ target }) => {
      if (own(CONNECTIONS, target.value)) this.#choose(draft, target.value);
      changed();
    };
    const disabled = ["managed", ...KEYS].some((key) => product?.[key] !== undefined);
    const properties = { name: "mqtt/format", "aria-label": "Connection", disabled, onchange };
    return field("Connection", select(options, present.id, properties));
  }

  /** Returns the `node`, the `others` under `mqtt`, and `follow`, which takes the device's id. */
  topics(draft, product) {
    const { topics, hint } = connectionOf(withProduct(draft, product));
    const mqtt = new Fields(draft, "mqtt");
    const fields = topics.map(([key, label, , more]) =>
      wide(mqtt.text(key, label, { ...more, disabled: Boolean(product?.managed) })),
    );
    const follow = (id) =>
      topics.forEach(([key, , usual, { show = String } = {}], index) => {
        fields[index].querySelector("input").placeholder = show(product?.mqtt?.[key] ?? usual)
          .replace("{site}", () => this.site.id)
          .replaceAll("{device}", () => id);
      });
    const notes = [
      hint,
      topics.length > 0 && !this.checks.mqtt && "This server has no MQTT broker, so HTTP is used.",
      topics.length > 0 && !this.mayUseAnyTopic && "Only an admin gives a device other topics.",
    ];
    const node = h(
      "div.stack.tight",
      fields.length > 0 && h("div.fields", fields),
      h("p.muted.small", notes.filter(Boolean).join(" ")),
    );
    return { node, follow, others: mqtt.others("format", ...topics.map(([key]) => key)) };
  }
}

export const withProduct = (draft, product = {}) => ({
  ...product,
  ...draft,
  mqtt: { ...product.mqtt, ...draft.mqtt },
});
