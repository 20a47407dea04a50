// Reading the API, and handing its replies to the cards.

const API = location.origin + location.pathname.replace(/\/?$/, "/");
const TIMEOUT = 5000;

async function get(path) {
  const reply = await fetch(API + path, { signal: AbortSignal.timeout(TIMEOUT) }).catch(error => {
    throw new Error(error.name === "TimeoutError" ? `no reply in ${TIMEOUT / 1000} s` : "no connection");
  });
  const body = await reply.json().catch(() => null);
  if (!reply.ok || !body) throw new Error(body?.error ?? `status ${reply.status}, without the API's JSON`);
  return body;
}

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
  // Cards do not move while the operator is reading further down.
  arrange(find("#zones"), views.map(view => view.card), hasFocus(find("#zones")) || find("#zones").getBoundingClientRect().top < 0);
}

/** Makes the elements the parent's children. With `isHeld`, their order alone is no reason to move them. */
function arrange(parent, elements, isHeld) {
  const isInPlace = (element, index) => isHeld ? element.parentNode === parent : parent.children[index] === element;
  if (parent.children.length !== elements.length || !elements.every(isInPlace)) parent.replaceChildren(...elements);
}

/** Reads the lists that are due, the most overdue first, and at least one however late it is. */
async function readParts(until) {
  const due = [...zones.values()].flatMap(view => view.parts.map(part => ({ view, part, at: view.dueAt(part) })));
  for (const { view, part } of due.filter(({ at }) => at <= now()).sort((one, other) => one.at - other.at || 0)) {
    if (!document.hidden) await view.read(part);
    if (now() > until) break;
  }
}

/** The only caller of the API, so that there is never more than one request in flight. */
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
      const reply = await get("v1/zones"), time = 1000 * reply.clock;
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
    put(find("title"), `${find("p.warn:not(:empty)") ? "▲ " : ""}limit_traffic · ${location.host}`);
    if (!failure) await readParts(next);
    await new Promise(resume => setTimeout(resume, Math.max(200, next - now())));
  }
}

put(find("#host"), location.host);
find("#copied button").onclick = () => find("#copied").hidden = true;
poll();
