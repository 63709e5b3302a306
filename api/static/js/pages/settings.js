// All that a site is set up with, beside its devices, scenes and webhooks.

import { session } from "../api.js";
import { applyPanel } from "../settings/applying.js";
import { channelsSection } from "../settings/channels.js";
import { exportPanel } from "../settings/exporting.js";
import { productsSection } from "../settings/products.js";
import { deletionPanel, sitePanel } from "../settings/site.js";
import { templatesSection } from "../settings/templates.js";
import { heading } from "../widgets.js";

export async function settingsPage(page) {
  const { site } = page;
  const sections = [sitePanel, channelsSection, templatesSection, productsSection];
  return [
    heading("Settings"),
    await Promise.all(sections.map((section) => section(page))),
    exportPanel(site),
    site.may("edit_everything") && applyPanel(site),
    session.isAdmin && deletionPanel(page),
  ];
}
