// The tables of keys, bans, rules and stores.

async function copy(query) {
  const bar = find("#copied");
  bar.hidden = false;
  put(find("code", bar), query);
  try {
    await navigator.clipboard.writeText(query);
    put(find("span", bar), "Copied the key's query:");
  } catch {
    // Browsers withhold the clipboard from plain HTTP on other hosts.
    getSelection().selectAllChildren(find("code", bar));
    put(find("span", bar), "Copy the key's query:");
  }
}

/** A table of the first few entries that match its filter. Each entry has a `name`, and a key also an `id` and a `query`. */
class List {
  shown = [];
  showsAll = false;

  constructor(root, title, length, columns, cells, actions) {
    root.append(clone("#list"));
    Object.assign(this, { root, length, columns, cells, actions, filter: find("input", root), toggle: find(".toggle", root) });
    put(find("h3", root), title);
    columns.forEach(column => put(add(find("thead tr", root), "th"), column));
    if (actions) {
      root.classList.add("has-actions");
      add(find("thead tr", root), "th", "actions").setAttribute("aria-label", "actions");
    }
    this.filter.setAttribute("aria-label", `Filter: ${title}`);
    this.filter.oninput = () => this.draw({ isAsked: true });
    onPress(this.toggle, () => {
      this.showsAll = !this.showsAll;
      this.draw({ isAsked: true });
    });
    this.show([], { empty: "Loading…" });
  }

  show(entries, { about = "", empty = "", note = "", warning = "" }) {
    Object.assign(this, { entries, empty, note });
    put(find(".about", this.root), about);
    this.warn(warning);
    this.draw();
  }

  warn(warning) {
    put(find(".warn", this.root), warning);
  }

  /** The rows as they stand, with new figures. One whose entry is gone stays, without figures. */
  heldRows() {
    const latest = new Map(this.entries.map(entry => [entry.id ?? entry.name, entry]));
    return this.shown.map(entry => latest.get(entry.id ?? entry.name) ?? { ...entry, isGone: true });
  }

  /** A list that grew or shrank would push another key's button under the mouse. */
  isAbove(table) {
    return Boolean(table) && this.root.getBoundingClientRect().bottom <= table.getBoundingClientRect().top;
  }

  draw({ isAsked = false } = {}) {
    const wanted = this.filter.value.trim().toLowerCase(), body = find("tbody", this.root), aim = isAsked ? null : aimedAt();
    const isInUse = hasFocus(body) || question.isFrom(body) || aim === body, isHeld = isInUse || this.isAbove(aim);
    const matches = this.entries.filter(entry => entry.name.toLowerCase().includes(wanted));
    this.shown = isHeld ? this.heldRows() : this.showsAll ? matches : matches.slice(0, this.length);
    // `body.rows` is counted anew after each change, which is slow for thousands.
    const rows = [...body.rows];
    rows.slice(this.shown.length).forEach(row => row.remove());
    this.shown.forEach((entry, index) => this.drawRow(rows[index] ?? add(body, "tr"), entry));

    find("table", this.root).hidden = !this.shown.length;
    if (this.actions) find("th.actions", this.root).hidden = !question.mayWrite;
    // The lines around the rows have a height too.
    if (isHeld && !isInUse) return;
    if (aim !== body) this.filter.hidden = !wanted && this.entries.length <= this.length && !hasFocus(this.filter);
    this.toggle.hidden = matches.length <= this.length && !hasFocus(this.toggle);
    put(this.toggle, this.showsAll ? "Show fewer" : "Show all");
    const extent = isHeld ? "The rows keep their places while you use them."
      : !this.entries.length ? this.empty : !matches.length ? "Nothing matches the filter."
      : matches.length > this.shown.length ? `${this.shown.length} of ${count(matches.length)} shown.` : "";
    put(find(".note", this.root), `${extent} ${this.note}`.trim());
  }

  drawRow(row, entry) {
    const name = find(".name", row) ?? add(row.insertCell(), entry.query ? "button" : "span", "name");
    put(name, entry.name);
    if (entry.query) {
      name.title = "Copy this key's query";
      onPress(name, () => copy(entry.query));
    }
    this.cells(entry).forEach((text, index) => {
      const cell = row.cells[index + 1] ?? row.insertCell();
      cell.dataset.column ??= this.columns[index + 1];
      put(cell, entry.isGone ? "–" : text);
    });
    if (this.actions) this.drawActions(row, entry);
  }

  drawActions(row, entry) {
    if (!question.mayWrite) return find(".actions", row)?.remove();
    const cell = find(".actions", row) ?? add(row, "td", "actions");
    this.actions.names.forEach((action, index) => {
      const button = cell.children[index] ?? addActionButton(cell, action);
      button.setAttribute("aria-label", `${button.value} ${visible(entry.name)}`);
      onPress(button, () => this.actions.ask(action, entry, button));
    });
  }
}
