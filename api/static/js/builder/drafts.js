// A scene as it is being edited. Each change is kept in the browser until it is saved or discarded.

import { session } from "../api.js";
import { definitionOf } from "../shapes.js";

export class Draft {
  /** Of a saved scene, or with null of a new one. It takes up what was left unsaved. */
  static of(site, scene) {
    const draft = new Draft();
    // By user, so that a new key finds what was begun with a revoked one.
    draft.name = `cuelight.draft.${JSON.stringify([session.me.user.id, site.id, site.created_at, scene?.id])}`;
    draft.site = site;
    draft.restart(scene);
    const kept = JSON.parse(localStorage.getItem(draft.name));
    return Object.assign(draft, kept, { wasRestored: kept !== null });
  }

  restart(scene) {
    this.savedId = scene?.id;
    // The version that the changes were made to.
    this.version = scene?.version;
    this.data = scene ? definitionOf(scene) : { when: [], if: [], then: [] };
    this.original = JSON.stringify(this.data);
    // What was typed as YAML, for as long as `data` may lag behind it.
    this.yaml = null;
  }

  get isChanged() {
    return this.yaml !== null || JSON.stringify(this.data) !== this.original;
  }

  replace(data) {
    [this.data, this.yaml] = [data, null];
    return this.keep();
  }

  /** Returns false if the browser has no room for it. */
  keep() {
    try {
      if (this.isChanged) localStorage.setItem(this.name, JSON.stringify(this.#kept()));
      else this.discard();
      return true;
    } catch {
      return false;
    }
  }

  #kept() {
    const { version, data, original, yaml } = this;
    return { version, data, original, yaml };
  }

  discard() {
    localStorage.removeItem(this.name);
  }
}
