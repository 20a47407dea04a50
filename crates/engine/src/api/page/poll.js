// Reading the API, and handing its replies to the cards.

let zones = new Map(), lastStores = new Map();
const storeList = new List(find("#stores"), "Stores", Infinity, ["store", "state", "calls/s", "mean call", "errors/s", "errors in all"],
  store => [store.up ? "up" : "▲ down", rate(store.callRate), store.mean ? `${(1000 * store.mean).toFixed(2)} ms` : "–",
    rate(store.errorRate), count(store.errors)]);

function showStores(stores, seconds) {
  const withRates = store => {
    const [calls, errors, spent] = ["calls", "errors", "call_seconds"].map(name => store[name] - lastStores.get(store.name)?.[name]);
    return seconds > 0 && calls >= 0 && errors >= 0 ? { ...store, callRate: calls / seconds, errorRate: errors / seconds, mean: calls && spent / calls } : store;
  };
  const warning = stores.filter(store => !store.up).map(store => `${store.name} is down, so on_error=${store.on_error} applies.`).join(" ");
  storeList.show(stores.map(withRates), { warning });
  find("#stores").hidden = !stores.length;
  lastStores = new Map(stores.map(store => [store.name, store]));
}

function showZones(described, since, time) {
  const old = zones;
  zones = new Map(described.map(zone => {
    const id = `${zone.kind} ${zone.name}`, view = old.get(id) ?? new Zone(zone);
    view.update(zone, since, time);
    return [id, view];
  }));
  find("#empty").hidden = zones.size > 0;
  old.forEach((view, id) => zones.has(id) || view.observer.disconnect());
  const views = [...zones.values()].sort((one, other) => other.isRefusing - one.isRefusing);
  arrange(find("nav"), views.map(view => view.chip), hasFocus(find("nav")));
  // Cards do not move while the operator is using one, or reading further down.
  const cards = find("#zones"), isInUse = hasFocus(cards) || question.isFrom(cards) || aimedAt();
  arrange(cards, views.map(view => view.card), isInUse || cards.getBoundingClientRect().top < 0);
}

/** Makes the elements the parent's children. With `isHeld`, none is moved, since that would take the focus from it. */
function arrange(parent, elements, isHeld) {
  [...parent.children].filter(child => !elements.includes(child)).forEach(child => child.remove());
  parent.append(...elements.filter(element => element.parentNode !== parent));
  if (!isHeld && elements.some((element, index) => parent.children[index] !== element)) parent.replaceChildren(...elements);
}

/** Reads the lists that are due, the most overdue first, and at least one however late it is. */
async function readParts(until) {
  const due = [...zones.values()].flatMap(view => view.parts.map(part => ({ view, part, at: view.dueAt(part) })));
  for (const { view, part } of due.filter(({ at }) => at <= now()).sort((one, other) => one.at - other.at || 0)) {
    if (!document.hidden) await view.read(part);
    if (now() > until) break;
  }
}

async function poll() {
  let since, answeredAt;
  for (;;) {
    while (document.hidden) {
      since = undefined;
      await new Promise(resume => document.addEventListener("visibilitychange", resume, { once: true }));
    }
    const next = now() + Math.max(1000, 20 * zones.size);
    let failure = "";
    try {
      const reply = await call("GET", "v1/zones"), time = 1000 * reply.clock;
      question.mayWrite = reply.write;
      showZones(reply.zones, since, time);
      showStores(reply.stores, (time - since) / 1000);
      [since, answeredAt] = [time, new Date()];
      put(find("#updated"), `Updated ${clock(answeredAt)}`);
    } catch (error) {
      since = undefined;
      const age = answeredAt ? `The figures are from ${clock(answeredAt)}, and each list is from the time below it. ` : "";
      failure = `The API is not answering: ${error.message}. ${age}Still trying.`;
    }
    put(find("#notice"), failure);
    document.body.classList.toggle("stale", Boolean(failure));
    put(find("title"), `${find("p.warn:not(:empty, .failure)") ? "▲ " : ""}limit_traffic · ${location.host}`);
    if (!failure) await readParts(next);
    await new Promise(resume => setTimeout(resume, Math.max(200, next - now())));
  }
}

put(find("#host"), location.host);
find("#copied button").onclick = () => find("#copied").hidden = true;
poll();
