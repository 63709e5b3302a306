// A scene as it is being edited. Each change is kept in the browser until it is saved or discarded.

import { parse, session } from "../api.js";
import { definitionOf, essenceOf } from "../shapes.js";

// The tab's own comes first, so that two tabs can each have a draft of one scene.
const STORAGES = [sessionStorage, localStorage];

export class Draft {
  /** Of a saved scene, or with null of a new one. It takes up what was left unsaved. */
  constructor(site, scene) {
    // By user, so that a new key finds what was begun with a revoked one.
    const owner = [session.me.user.id, site.id, site.created_at, scene?.id];
    this.name = `cuelight.draft.${JSON.stringify(owner)}`;
    [this.site, this.savedId] = [site, scene?.id];
    this.isDisabled = scene?.enabled === false;
    this.data = scene ? definitionOf(scene) : { when: [], if: [], then: [] };
    this.current = JSON.stringify(this.data);
    // The essence of what the changes were made to. Null if that is not there.
    this.original = scene && essenceOf(scene);
    // What was typed as YAML, for as long as `data` may lag behind it.
    this.yaml = null;
    // The `id` and the `essence` of what has been sent, with no reply yet.
    this.sent = null;
    const kept = STORAGES.map((storage) => storage.getItem(this.name)).find(Boolean);
    Object.assign(this, kept && parse(kept), { wasRestored: Boolean(kept) });
  }

  get isChanged() {
    return this.yaml !== null || JSON.stringify(this.data) !== this.current;
  }

  replace(data) {
    [this.data, this.yaml] = [data, null];
    return this.keep();
  }

  /** Returns false if the browser has no room for it. */
  keep() {
    const { original, data, yaml, sent } = this;
    const text = JSON.stringify({ original, data, yaml, sent });
    try {
      if (!this.isChanged) this.discard();
      else for (const storage of STORAGES) storage.setItem(this.name, text);
      return true;
    } catch {
      return false;
    }
  }

  /** It has been saved, or given up. */
  end() {
    [this.current, this.yaml] = [JSON.stringify(this.data), null];
    this.discard();
  }

  discard() {
    const own = sessionStorage.getItem(this.name);
    sessionStorage.removeItem(this.name);
    // What another tab has put there since is that tab's.
    if (own === null || own === localStorage.getItem(this.name)) localStorage.removeItem(this.name);
  }
}
