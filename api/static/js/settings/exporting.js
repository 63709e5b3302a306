// Downloading the site's file, and all that is stored of it.

import { getFile, path } from "../api.js";
import { h } from "../dom.js";
import { button, download, panel } from "../widgets.js";

// A larger site can be applied again only as JSON.
const MOST_YAML_BYTES = 4 * 2 ** 20;

export function exportPanel(site) {
  const own = path`sites/${site.id}`;
  const file = async () => {
    const yaml = await getFile(`${own}/document/yaml`);
    if (yaml.size <= MOST_YAML_BYTES) download(`${site.id}.yaml`, yaml);
    else download(`${site.id}.json`, await getFile(`${own}/document`));
  };
  const all = async () => download(`${site.id}.zip`, await getFile(`${own}/export`));
  const offer = (text, label, work) => h("div.row", h("p.grow.muted", text), button(label, work));
  return panel(
    "Export",
    offer(
      "All that you have set up, but for signing secrets and the channels’ accounts.",
      "Download the site file",
      file,
    ),
    site.may("manage_people") &&
      offer(
        "A ZIP file that also has the people, history, runs, events and audit trail.",
        "Download everything",
        all,
      ),
  );
}
