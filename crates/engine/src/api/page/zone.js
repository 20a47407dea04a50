// A zone's card, and its button in the index.

const CHART_SPAN = 120_000, RECENT = 5000, REFUSING_SPAN = 60_000, NEARLY_FULL = 0.9;
// From the bottom of the chart up.
const RESULTS = [
  { name: "passed", label: "passed", fill: "var(--passed)", isDry: false },
  { name: "delayed_dry_run", label: "dry-run delayed", fill: "url(#delayed_dry_run)", isDry: true },
  { name: "rejected_dry_run", label: "dry-run refused", fill: "url(#rejected_dry_run)", isDry: true },
  { name: "delayed", label: "delayed", fill: "var(--delayed)", isDry: false },
  { name: "rejected", label: "refused", fill: "var(--rejected)", isDry: false },
];
const KINDS = { req: "rate", conn: "concurrency", count: "quota", rules: "rules", bandwidth: "bandwidth" };

/** One zone's card, and the history behind its chart. */
class Zone {
  samples = [];
  lostAt = -Infinity;
  isOnScreen = false;
  isRefusing = false;

  constructor(zone) {
    this.card = clone("#zone").firstElementChild;
    this.chip = document.createElement("button");
    this.card.dataset.zone = zone.name;
    onPress(this.chip, () => this.card.scrollIntoView());
    put(add(this.chip, "b"), zone.name);
    add(this.chip, "span");
    put(find("h2", this.card), zone.name);
    put(find(".kind", this.card), KINDS[zone.kind]);
    this.series = RESULTS.map(result => {
      const path = find(".chart", this.card).appendChild(document.createElementNS("http://www.w3.org/2000/svg", "path"));
      const legend = clone("#result").firstElementChild;
      path.dataset.result = legend.dataset.result = result.name;
      path.style.fill = find("rect", legend).style.fill = result.fill;
      put(find("span", legend), result.label);
      return { ...result, path, legend };
    });
    find(".legend", this.card).append(...[...this.series].sort((one, other) => one.isDry - other.isDry).map(({ legend }) => legend));

    this.lookup = new Lookup(find(".lookup", this.card), () => this.parts.forEach(part => part.readAt = -Infinity));
    const actions = (...names) => ({ names, ask: (...asked) => question.ask(this.lookup, ...asked) });
    const part = (name, show, ...list) => ({ name, show, list: new List(find("." + name, this.card), ...list), readAt: -Infinity, pause: 0 });
    const [costName, writeCost] = zone.kind === "bandwidth" ? ["bytes", size] : ["cost", count];
    this.parts = [
      part("top", this.showTop, "Heaviest keys", 7, ["key", "requests", "refused", "dry-run refused", costName],
        key => [...[key.requests, key.refusals, key.dry_run_refusals].map(count), writeCost(key.cost)],
        offersBan(zone) ? actions("ban", "reset") : actions("reset")),
      part("bans", this.showBans, "Bans", 7, ["key", "ends in"], ban => [duration(ban.banned_for)], actions("lift", "reset")),
    ];
    if (zone.kind === "rules") {
      find(".rules", this.card).hidden = false;
      const columns = ["rule", "limits", "per second", "passed", "delayed", "refused", "dry-run delayed", "dry-run refused", "cost"];
      this.parts.push(part("rules", this.showRules, "Rules", 10, columns, ({ rule, perSecond, requests: r, cost }) => [
        rule?.limits?.map(words).join(" · ") || "statistics only", rate(perSecond),
        ...[r.passed, r.delayed, r.rejected, r.delayed_dry_run, r.rejected_dry_run, cost].map(count)]));
    }
    this.observer = new IntersectionObserver(changes => {
      this.isOnScreen = changes.at(-1).isIntersecting;
      if (this.isOnScreen) this.drawTraffic();
    }, { rootMargin: "200px" });
    this.observer.observe(this.card);
  }

  /** Times are by nginx's clock. `since` is that of the last figures, unless a failure or a hidden tab came between. */
  update(zone, since, time) {
    const old = this.zone;
    const hasReset = old && (zone.bytes < old.bytes || RESULTS.some(({ name }) => zone.requests[name] < old.requests[name]));
    if (hasReset) {
      this.ruleTotals = undefined;
      put(find(".reset", this.card), `counters restarted at ${clock(new Date())}`);
    } else if (old && since < time) {
      const counts = RESULTS.map(({ name }) => zone.requests[name] - old.requests[name]);
      this.samples.push({ from: since, to: time, counts, bytes: zone.bytes - old.bytes });
      if (zone.evictions + zone.overflows > old.evictions + old.overflows) this.lostAt = time;
    }
    // The clock begins anew when its machine does.
    const isOnChart = moment => moment > time - CHART_SPAN && moment <= time;
    Object.assign(this, { zone, time, samples: this.samples.filter(sample => isOnChart(sample.to)) });

    const recent = this.samples.filter(sample => sample.to > time - RECENT);
    const seconds = sum(recent.map(sample => sample.to - sample.from)) / 1000;
    this.rates = seconds ? RESULTS.map((_, index) => sum(recent.map(sample => sample.counts[index])) / seconds) : [];
    const total = seconds ? sum(this.rates) : undefined, refused = this.rates.at(-1);
    const byteRate = zone.kind === "bandwidth" && `${seconds ? size(sum(recent.map(sample => sample.bytes)) / seconds) : "– B"}/s`;
    put(find("span", this.chip), [` ${rate(total)}/s`, byteRate, refused && `${percent(refused / total)} refused`,
      zone.queue?.waiting && `${count(zone.queue.waiting)} waiting`].filter(Boolean).join(", "));
    this.showQueue(zone.queue);
    this.showBytes(byteRate, zone.bytes);
    this.lookup.update(zone);

    const refusals = sum(this.samples.filter(sample => sample.to > time - REFUSING_SPAN).map(sample => sample.counts.at(-1)));
    this.isRefusing = refusals > 0;
    [this.card, this.chip].forEach(element => element.classList.toggle("refusing", this.isRefusing));
    find(".refusals", this.card).hidden = !this.isRefusing;
    put(find(".refusals", this.card), `${count(refusals)} refused in the last minute`);

    const fullness = zone.keys / zone.capacity;
    const trouble = [
      zone.store?.up === false && `Store ${zone.store.name} is down, so on_error=${zone.store.on_error} applies.`,
      zone.rules_error && `The rules file is bad, so the last good rules stay in force: ${zone.rules_error}.`,
      isOnChart(this.lostAt) ? "The zone is losing keys for lack of room. Give it a larger size."
        : fullness >= NEARLY_FULL && "The zone is at or near its capacity, beyond which it can lose keys.",
    ].filter(Boolean).join(" ");
    put(find(".trouble", this.card), trouble);
    this.chip.classList.toggle("warn", Boolean(trouble));
    put(find(".settings", this.card), `${zone.key ?? ""} ${words(zone.settings)}`.trim());
    find(".gauge div", this.card).style.width = `${100 * Math.min(1, fullness)}%`;
    put(find(".fullness b", this.card), fullness >= 1 ? "Full" : `${percent(fullness)} full`);
    put(find(".fullness span", this.card), [`${estimate(zone.keys, zone.sampled)} keys`, `${count(zone.capacity)} always fit`,
      `${count(zone.evictions)} evicted`, zone.overflows && `${count(zone.overflows)} found no room`].filter(Boolean).join(" · "));
    if (this.isOnScreen) this.drawTraffic();
  }

  /** The slots are those of all keys, while `max` is one key's, so neither is drawn as a share of the other. */
  showQueue(queue) {
    const row = find(".queue", this.card);
    row.hidden = !queue;
    if (!queue) return;
    put(find(".waiting", row), count(queue.waiting));
    put(find(".in-progress", row), count(queue.in_progress));
    put(find(".slots", row), queue.in_progress === 1 ? "slot" : "slots");
    put(find(".max", row), queue.max === null ? "–" : count(queue.max));
    put(find(".totals", row), `${count(queue.waits)} queued in all · ${count(queue.timeouts)} timed out`);
  }

  showBytes(byteRate, total) {
    const row = find(".bytes", this.card);
    row.hidden = !byteRate;
    if (!byteRate) return;
    put(find("b", row), byteRate);
    put(find(".totals", row), `${size(total)} in all`);
  }

  drawTraffic() {
    const { width, height } = find(".chart", this.card).getBoundingClientRect();
    const heightOf = (sample, layers) => 1000 * sum(sample.counts.slice(0, layers)) / (sample.to - sample.from);
    const peak = Math.max(1, ...this.samples.map(sample => heightOf(sample, RESULTS.length)));
    const scale = [1, 1.5, 2, 3, 4, 5, 6, 8, 10].map(step => step * 10 ** Math.floor(Math.log10(peak))).find(top => top >= peak);
    const x = time => (width * (1 - (this.time - time) / CHART_SPAN)).toFixed(1);
    const y = (sample, layers) => (height * (1 - heightOf(sample, layers) / scale)).toFixed(1);
    put(find(".scale", this.card), `top line: ${rate(scale)}`);
    this.series.forEach(({ name, isDry, path, legend }, index) => {
      const bar = sample => `M${x(sample.from)} ${y(sample, index)}H${x(sample.to)}V${y(sample, index + 1)}H${x(sample.from)}Z`;
      path.setAttribute("d", this.samples.filter(sample => sample.counts[index]).map(bar).join(""));
      legend.hidden = isDry && !this.zone.requests[name];
      put(find("b", legend), rate(this.rates[index]));
      put(find("small", legend), `${count(this.zone.requests[name])} in all`);
    });
  }

  dueAt(part) {
    return this.isOnScreen ? part.readAt + part.pause : Infinity;
  }

  async read(part) {
    try {
      const isOff = part.name === "top" && !this.zone.top;
      // A rule's lists of patterns may run to megabytes, and are not shown.
      const route = `v1/zones/${encodeURIComponent(this.zone.name)}/${part.name}${part.name === "rules" ? "?lists=off" : ""}`;
      part.pause = part.show.call(this, part.list, isOff ? { top: [] } : await call("GET", route));
      // A list is read less often than the figures, and not at all off screen.
      put(find(".age", part.list.root), isOff ? "" : `as of ${clock(new Date())}`);
    } catch (error) {
      part.list.warn(`Not up to date: ${error.message}.`);
      part.pause = Math.max(part.pause, 5000);
    }
    part.readAt = now();
  }

  // Each of these returns how long to wait before the next reading: the longer the list, the longer.

  showTop(list, { top }) {
    list.root.classList.toggle("has-dry-run", top.some(key => key.dry_run_refusals));
    list.show(top.map(named), this.zone.top ? { about: "last minute", empty: "No requests in the last minute." }
      : { empty: "This zone keeps no key text, since keys can be secrets. To see its heaviest keys, add top=100 to the zone's directive and reload nginx." });
    return 2000 + 3 * top.length;
  }

  showBans(list, { total, bans }) {
    const note = total > bans.length ? `The API lists only ${count(bans.length)} of them.` : "";
    list.show(bans.map(named), { about: total ? `${count(total)} now` : "", empty: "No key is banned.", note });
    return 5000 + 3 * bans.length;
  }

  showRules(list, { file, loaded_at, clock: readAt, rules }) {
    const before = this.ruleTotals, seconds = readAt - this.rulesReadAt;
    for (const rule of rules) {
      rule.total = sum(Object.values(rule.requests));
      const growth = rule.total - before?.get(rule.name);
      rule.perSecond = growth >= 0 && seconds > 0 ? growth / seconds : undefined;
    }
    Object.assign(this, { ruleTotals: new Map(rules.map(rule => [rule.name, rule.total])), rulesReadAt: readAt });
    list.show(rules.sort((one, other) => (other.perSecond ?? 0) - (one.perSecond ?? 0) || other.total - one.total), {
      about: `${count(rules.length)} in force, busiest first · ${file}, loaded ${duration(Math.max(0, Date.now() / 1000 - loaded_at))} ago`,
      empty: "The file has no rules.",
    });
    return 5000 + 3 * rules.length;
  }
}

const named = entry => ({ ...entry, name: entry.key ?? entry.query });
