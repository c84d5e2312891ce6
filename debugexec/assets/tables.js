// The tables of a card, and their rows.

const STATE_TONES = new Map([["closed", "good"], ["half-open", "warn"], ["open", "bad"]]);

const EVENTS = new Map([
  ["limit.imposed", ["warn", "limit imposed"]],
  ["limit.lifted", ["good", "limit lifted"]],
  ["limits.changed", ["", "sizes changed"]],
  ["breaker.opened", ["bad", "breaker opened"]],
  ["breaker.half_open", ["warn", "breaker half-open"]],
  ["breaker.closed", ["good", "breaker closed"]],
  ["settings.applied", ["", "settings applied"]],
  ["settings.refused", ["bad", "settings refused"]],
]);

const LIMIT_REASONS = new Map([
  ["congested", "its work is congested"],
  ["processors", "the processors are short"],
  ["ceiling", "near the ceiling"],
]);

class Table {
  constructor(section, whenEmpty) {
    this.section = section;
    this.whenEmpty = whenEmpty;
    this.heights = [];
  }

  draw(rows, omitted = 0) {
    const { section } = this;
    const scroller = section.querySelector(".scroll");
    setChildren(section.querySelector("tbody"), rows);
    const notes = [
      rows.length === 0 && this.whenEmpty,
      omitted > 0 && `Showing ${rows.length} of ${number(rows.length + omitted)}.`,
      scroller.scrollHeight > scroller.clientHeight + 1 && "Scroll for more.",
    ];
    setText(section.querySelector(".note"), notes.filter(Boolean).join(" "));

    // Shrink only after a while, or all that is below would jump every second.
    const height = section.lastElementChild.getBoundingClientRect().bottom - section.getBoundingClientRect().top;
    this.heights = [...this.heights.slice(-9), height];
    section.style.minHeight = `${Math.max(...this.heights)}px`;
  }
}

function titleCell(title, ...details) {
  return element("td", "title", element("span", "", title), ...details.filter(Boolean).map((text) => element("small", "", text)));
}

function numberCells(...figures) {
  return figures.map((figure) => element("td", "number", figure));
}

function ended({ outcomes }) {
  return sum(Object.values(outcomes));
}

// nameRows puts the names in trouble first, and the rest in an order that seldom changes.
function nameRows(view, period) {
  const usual = new Map(view.last_15m.names.map((row) => [row.name, ended(row)]));
  const rows = new Map([...view.last_15m.names.map(({ name }) => ({ name, outcomes: {}, rate: 0, running: 0 })), ...period.names]
    .map((row) => [row.name, row]));
  const troubled = (row) => Boolean(row.limit) || ended(row) > (row.outcomes.succeeded ?? 0) || (ended(row) === 0 && row.running > 0);
  return [
    ...[...rows.values()]
      .sort((a, b) => troubled(b) - troubled(a) || (usual.get(b.name) ?? 0) - (usual.get(a.name) ?? 0))
      .map((row) => nameRow(row.name || "(unnamed)", row, number(row.running), limitCell(row, view))),
    ...(period.other_names ? [nameRow("(all other names)", period.other_names, "–", element("td", "limit"))] : []),
  ];
}

function nameRow(title, row, running, limit) {
  const times = [row.wait_seconds, row.run_seconds].flatMap((of) => [of?.p50, of?.p99].map((seconds) => duration(seconds ?? null)));
  const figures = numberCells(rate(row.rate), running, ...times);
  ["jobs/s", "running", "wait p50", "wait p99", "run p50", "run p99"].forEach((label, i) => (figures[i].dataset.label = label));
  return element("tr", "", titleCell(title), outcomesCell(row), ...figures, limit);
}

function outcomesCell(row) {
  const shares = OUTCOMES.filter((name) => row.outcomes[name] > 0).map((name) => [name, row.outcomes[name] / ended(row)]);
  const bar = element("span", "bar", ...shares.map(([name, share]) => {
    const part = coloured(element("i", ""), name);
    part.style.flexGrow = share * 100;
    return part;
  }));
  const words = shares.map(([name, share]) => element(name === "succeeded" ? "span" : "b", "", `${percent(share)} ${name}`));
  return element("td", "shares", element("div", "", bar, element("span", "words", ...(words.length ? words : ["none ended"]))));
}

function limitCell({ name, limit }, view) {
  const gauges = view.gauges.filter((gauge) => name && gauge.key === name);
  const parts = [
    ...gauges.filter(troubleOf).map(({ text }) => badge(STATE_TONES.get(text), `breaker ${text}`)),
    ...gauges.filter((gauge) => gauge.name === "bulkhead.limit").map(({ value }) => badge("", `bulkhead of ${number(value)}`)),
    ...(limit ? [
      badge("warn", `${number(limit.value)} at once${limit.shared ? ", shared" : ""}`),
      element("small", "", LIMIT_REASONS.get(limit.reason) ?? limit.reason),
    ] : []),
  ];
  const otherwise = view.sized ? `the pool's size, ${number(view.limits.max)}` : "none";
  return element("td", "limit", ...(parts.length ? parts : [element("small", "", otherwise)]));
}

function busyTenantRow(tenant, seconds) {
  return element("tr", "", titleCell(tenant.tenant), ...numberCells(rate(tenant.rate), rate(tenant.working_seconds / seconds)));
}

function refusedTenantRow(tenant) {
  const refused = tenant.outcomes.rejected + tenant.outcomes.dropped;
  return element("tr", "", titleCell(tenant.tenant), ...numberCells(number(refused), percent(refused / ended(tenant))));
}

function eventRow({ time, name, key, text }, now) {
  const [tone, words] = EVENTS.get(name) ?? ["", name];
  const at = Date.parse(time);
  const when = now - at < 12 * 60 * MINUTE ? clock(at) : ago(at, now);
  const what = titleCell(key, text);
  what.prepend(badge(tone, words));
  return element("tr", "", element("td", "time", when), what);
}

function jobRow(job) {
  const title = titleCell(job.name || "(unnamed)",
    job.tenant && `tenant ${job.tenant}`, job.serial_key && `key ${job.serial_key}`, job.priority && `priority ${job.priority}`);
  // Start times are known only to a tenth of a second.
  const elapsed = job.elapsed_seconds < 0.15 ? "≤ 100 ms" : duration(Math.round(job.elapsed_seconds * 10) / 10);
  return element("tr", "", title, ...numberCells(`${job.id}`, `${job.worker || "none"}`, elapsed));
}

function gaugeRow(gauge) {
  const reading = gauge.name === "concurrency_limit" || !gauge.text ? number(gauge.value) : badge(STATE_TONES.get(gauge.text) ?? "", gauge.text);
  return element("tr", "", gauge.key ? titleCell(gauge.key, gauge.name) : titleCell(gauge.name, gauge.layer), ...numberCells(reading));
}

function troubleOf(gauge) {
  return ["half-open", "open"].indexOf(gauge.text) + 1;
}
