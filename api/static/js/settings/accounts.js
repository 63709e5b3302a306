// A channel's account. It is asked for in its service's words, and saved as an Apprise URL.

import { h } from "../dom.js";
import { own } from "../shapes.js";
import { field, select, wide } from "../widgets.js";

const SECRET = { type: "password", autocomplete: "new-password" };
const OPTIONAL = { required: false };
const HOST = { pattern: "\\s*[^\\s\\/@?#]+\\s*", title: "A host’s name, and perhaps :port" };

const digits = (text) => text.replace(/[^\d+]/g, "");
const escaped = (text) => encodeURIComponent(text.trim());

function mailUrl(server, from, user, password) {
  const [host, port] = server.trim().split(":");
  const login = user.trim() && `${escaped(user)}:${encodeURIComponent(password)}@`;
  // This port speaks TLS from the start. The others change over to it.
  const mode = port === "465" ? "&mode=ssl" : "";
  return `mailtos://${login}${server.trim()}?smtp=${host}&from=${escaped(from)}${mode}`;
}

// By the type of channel. Each of `asks` is a label, with its input's properties.
const SERVICES = {
  sms: {
    label: "Twilio",
    asks: [["Account SID"], ["Auth token", SECRET], ["From number", { type: "tel" }]],
    url: (sid, token, from) => `twilio://${escaped(sid)}:${escaped(token)}@${digits(from)}`,
  },
  email: {
    label: "A mail server",
    asks: [
      ["SMTP server", { ...HOST, placeholder: "smtp.example.com:587" }],
      ["From address", { type: "email" }],
      ["User name", OPTIONAL],
      ["Password", { ...SECRET, ...OPTIONAL }],
    ],
    url: mailUrl,
  },
  push: {
    label: "ntfy",
    asks: [["ntfy server", { ...HOST, value: "ntfy.sh" }]],
    url: (server) => `ntfys://${server.trim()}/{to}`,
  },
  whatsapp: {
    label: "Meta’s Cloud API",
    asks: [["Access token", SECRET], ["Phone number ID"]],
    url: (token, id) => `whatsapp://${escaped(token)}@${escaped(id)}`,
  },
};
const BY_URL = {
  label: "Another service, by its URL",
  asks: [["Apprise URL", { placeholder: "json://gateway.lan/send" }]],
  url: (url) => url.trim(),
};

/** Gives a function that draws the fields. What is typed there outlasts a redraw. */
export function accountFields(seen) {
  const answers = new Map();
  let [way, written] = [seen ? "none" : "service", undefined];
  const answersFor = (service) => {
    const blank = service.asks.map(([, { value = "" } = {}]) => value);
    return answers.get(service) ?? answers.set(service, blank).get(service);
  };
  return (draft, redraw) => {
    // It has been changed in the YAML.
    if (draft.url !== written) {
      way = draft.url ? "url" : "none";
      answers.set(BY_URL, [String(draft.url ?? "")]);
    }
    const usual = own(SERVICES, draft.type);
    const service = { service: usual ?? BY_URL, url: BY_URL }[way];
    const values = service && answersFor(service);
    const write = () => {
      written = values?.some(Boolean) ? service.url(...values) : undefined;
      if (written === undefined) delete draft.url;
      else draft.url = written;
    };
    const ask = ([label, properties], index) => {
      const oninput = ({ target }) => write((values[index] = target.value));
      const plain = { required: true, autocomplete: "off", spellcheck: "false", oninput };
      return wide(field(label, h("input", { ...plain, ...properties, value: values[index] })));
    };
    const ways = [
      usual && ["service", usual.label],
      ["url", BY_URL.label],
      ["none", seen?.has_url ? "Keep the one that is stored" : "None yet"],
    ].filter(Boolean);
    const onchange = ({ target }) => redraw((way = target.value));
    write();
    return [
      field("Account", select(ways, service === BY_URL ? "url" : way, { name: "url", onchange })),
      service && h("div.fields", service.asks.map(ask)),
      service && h("p.muted.small", "Once it is saved, the account is never shown again."),
    ];
  };
}
