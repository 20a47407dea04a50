// A card's field for naming a key, and the state of the key that was last looked up or changed.

/** Shows a labelled field, or hides it and leaves it out of calls. */
function offer(field, isWanted) {
  field.closest("label").hidden = field.disabled = !isWanted;
}

function explain(error, key) {
  const isNetwork = /^[\da-f.:]+\/\d+$/i.test(key.name) && error.message.includes("must be an IP address");
  return `Failed: ${error.message}.${isNetwork ? " A network can be banned, but only the keys in it have counts." : ""}`;
}

/** `used` is the seconds for which the key's bytes are spoken for. A rate with variables gives no `limit`. */
function describeBandwidth({ used, limit }) {
  const state = !used ? "nothing spoken for" : `the next ${used < 1 ? `${Math.ceil(1000 * used)} ms` : duration(used)} spoken for`;
  return `${KINDS.bandwidth}${limit === null ? "" : ` of ${size(limit)}/s`}: ${state}`;
}

function describeLimit({ kind, window, used, limit, remaining, reset, waiting, max }) {
  if (kind === "bandwidth") return describeBandwidth({ used, limit });
  const figures = [
    `${count(used)}${limit === null ? "" : ` of ${count(limit)}`} ${kind === "conn" ? "in progress" : "used"}`,
    remaining !== null && `${count(remaining)} left`, used && reset && `resets in ${duration(reset)}`,
    waiting && `${count(waiting)} waiting`, max && `max ${count(max)}`,
  ];
  return `${KINDS[kind]}${window ? ` per ${window}` : ""}: ${figures.filter(Boolean).join(", ")}`;
}

class Lookup {
  constructor(root, onChange) {
    const form = find("form", root);
    Object.assign(this, { root, onChange, fields: form.elements, state: find(".state", root) });
    form.onsubmit = event => {
      event.preventDefault();
      this.lookUp(this.typedKey());
    };
    for (const action of Object.keys(ACTIONS)) {
      const button = addActionButton(find(".actions", form), action);
      onPress(button, () => this.fields.key.reportValidity() && question.ask(this, action, this.typedKey(), button));
    }
  }

  update(zone) {
    const { key, by, rate } = this.fields;
    Object.assign(this, { zone, needsRate: zone.kind === "req" && zone.settings.rate.includes("$") });
    offer(rate, this.needsRate);
    // A rule's key has several parts, so only a query can name it.
    if (zone.kind === "rules") Object.assign(by, { value: "query", disabled: true });
    find("[data-action=ban]", this.root).hidden = !offersBan(zone);
    key.placeholder = zone.kind === "rules" ? "rule=NAME&ATTRIBUTE=VALUE" : "";
    key.setAttribute("aria-label", `Key in zone ${visible(zone.name)}`);
    this.root.querySelectorAll(".actions").forEach(actions => actions.hidden = !question.mayWrite);
  }

  typedKey() {
    const name = this.fields.key.value, unsafe = this.fields.by.value === "key" ? /\W/gu : /[^\w=&%+]/gu;
    // Half of a surrogate pair cannot be escaped.
    const escaped = name.replace(/\p{Cs}/gu, "\ufffd").replace(unsafe, encodeURIComponent);
    return { name, query: this.fields.by.value === "key" ? `key=${escaped}` : escaped };
  }

  /** Each of the fields that is on offer adds a parameter. */
  call(method, route, key, fields) {
    const more = new URLSearchParams(fields.filter(field => !field.disabled).map(field => [field.name, field.value.trim()]));
    return call(method, `v1/zones/${encodeURIComponent(this.zone.name)}/${route}?${[key.query, String(more)].filter(Boolean).join("&")}`);
  }

  async lookUp(key) {
    try {
      this.show("Looked up", key, await this.call("GET", "keys", key, [this.fields.rate]));
    } catch (error) {
      this.fail(error, key);
    }
  }

  fail(error, key) {
    this.state.replaceChildren();
    put(find(".warn", this.root), explain(error, key));
  }

  show(done, key, { key: name, limits = [], banned_for, banned_network, earned_bans }) {
    put(find(".warn", this.root), "");
    this.state.replaceChildren();
    const line = (text, className) => {
      const element = add(this.state, "span", className);
      put(element, text);
      return element;
    };
    // The API's spelling shows what a prefix length or `normalize` has made of the key.
    put(add(line(`${done} `), "code", "key"), name ?? key.name);
    const ban = line(banned_for === null ? "not banned" : `banned for ${duration(banned_for)}`, banned_for === null ? "" : "refusals");
    if (banned_network) {
      put(add(ban, "span"), ` with the network ${banned_network}`);
      const actions = Object.assign(add(this.state, "span", "actions"), { hidden: !question.mayWrite });
      const button = Object.assign(addActionButton(actions, "lift"), { value: "Lift the network's ban" });
      const network = { name: banned_network, query: `key=${banned_network}` };
      onPress(button, () => {
        // The answer replaces this button, so the focus needs another place to return to.
        if (hasFocus(button)) this.fields.key.focus();
        question.ask(this, "lift", network, button);
      });
    }
    if (earned_bans !== undefined) line(`${count(earned_bans)} earned ${earned_bans === 1 ? "ban" : "bans"}`);
    limits.forEach(limit => line(describeLimit(limit)));
    line(`as of ${clock(new Date())}`, "age soft");
  }
}
