import { path } from "../api.js";
import { byline, changesBetween } from "../builder/changes.js";
import { h, put } from "../dom.js";
import { List } from "../lists.js";
import { moment } from "../times.js";
import { badge, button, check, complain, section } from "../widgets.js";
import { restore } from "./controls.js";

export async function versionsTab({ site, scene, signal }) {
  const target = path`sites/${site.id}/scenes/${scene.id}/versions`;
  const [chosen, comparison] = [{}, h("div")];
  const compare = async () => {
    const { from, to } = chosen;
    const changes = await changesBetween(from.scene, to.scene);
    if (from !== chosen.from || to !== chosen.to) return;
    const title =
      from === to ? `Version ${to.version}` : `From version ${from.version} to ${to.version}`;
    put(comparison, section(title, changes));
  };
  const row = (item) => {
    const pick = (name, label, isDefault) => {
      if (isDefault) chosen[name] ??= item;
      const onchange = () => {
        chosen[name] = item;
        compare().catch(complain);
      };
      return check(
        label,
        {
          name,
          checked: chosen[name]?.version === item.version,
          "aria-label": `${label} version ${item.version}`,
          onchange,
        },
        "radio",
      );
    };
    const isCurrent = item.version === scene.version;
    return h(
      "li",
      h(
        "div.grow.row",
        h("span.title", `Version ${item.version}`),
        isCurrent && badge("Current", "good"),
        h("span.muted.small", moment(item.created_at, site.zone), byline(item)),
      ),
      site.may("edit_scenes") &&
        !isCurrent &&
        button("Restore", () => restore(site, scene, item), "", {
          "aria-label": `Restore version ${item.version}`,
        }),
      pick("from", "From", !isCurrent || item.version === 1),
      pick("to", "To", true),
    );
  };
  const list = await new List({ target, row, signal, key: (item) => item.version }).load();
  chosen.from ??= chosen.to;
  await compare();
  return [list.node, comparison];
}
