// The buttons that change a key, and the question that each asks first.

const ACTIONS = {
  ban: { label: "Ban", asks: "Ban", done: "Banned", method: "PUT", route: "bans",
    effect: "It is refused wherever this zone or its bans apply." },
  lift: { label: "Lift", asks: "Lift the ban of", done: "Lifted the ban of", method: "DELETE", route: "bans",
    effect: "Its earlier bans are forgotten too. What it has used stays counted." },
  reset: { label: "Reset", asks: "Reset", done: "Reset", method: "DELETE", route: "keys",
    effect: "What it has used is forgotten, and so are its bans. Requests in progress keep their slots." },
};

/** A bandwidth limit refuses nobody, so a ban in its zone would seem to do nothing. */
const offersBan = zone => zone.kind !== "bandwidth";

/** An input, since its label then stays out of the text that is copied from a table. */
function addActionButton(parent, action) {
  const button = Object.assign(add(parent, "input", "action"), { type: "button", value: ACTIONS[action].label });
  button.dataset.action = action;
  return button;
}

class Question {
  mayWrite = false;
  isSending = false;

  constructor(dialog) {
    Object.assign(this, { dialog, fields: find("form", dialog).elements });
    this.fields.cancel.onclick = () => dialog.close();
    // The second half of a double click on a row's button may land here.
    this.fields.confirm.onclick = event => event.detail < 2;
    dialog.oncancel = () => !this.isSending;
    dialog.onsubmit = event => {
      event.preventDefault();
      if (!this.isSending) this.act();
    };
  }

  /** The key has a `name` and a `query`. It is fixed from here on, whatever becomes of its row. */
  ask(lookup, action, key, opener) {
    if (this.isSending) return;
    const { dialog, fields } = this;
    Object.assign(this, { lookup, action: ACTIONS[action], key, opener });
    put(find(".asks", dialog), this.action.asks);
    put(find(".key", dialog), key.name);
    put(find(".zone-name", dialog), lookup.zone.name);
    put(find(".effect", dialog), this.action.effect);
    put(find(".warn", dialog), "");
    put(fields.confirm, this.action.label);
    offer(fields.for, action === "ban");
    offer(fields.rate, action === "reset" && lookup.needsRate);
    fields.rate.value = lookup.fields.rate.value;
    dialog.showModal();
  }

  async act() {
    const { dialog, fields, lookup, action, key } = this;
    this.isSending = fields.cancel.disabled = true;
    put(find(".warn", dialog), "");
    try {
      lookup.show(action.done, key, await lookup.call(action.method, action.route, key, [fields.for, fields.rate]));
      dialog.close();
    } catch (error) {
      // A browser lets a second Escape close any dialog.
      if (dialog.open) put(find(".warn", dialog), explain(error, key));
      else lookup.fail(error, key);
    }
    this.isSending = fields.cancel.disabled = false;
    lookup.onChange();
  }

  /** The focus goes back to the button that asked, which must then still belong to the same key. */
  isFrom(element) {
    return this.dialog.open && element.contains(this.opener);
  }
}

const question = new Question(find("#question"));
/** The table with such buttons that a mouse is over. A touch screen's last tap would count for ever. */
const aimedAt = () => question.mayWrite && matchMedia("not (pointer: coarse)").matches ? find(".has-actions tbody:hover") : null;
