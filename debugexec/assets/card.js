// One executor's card: its history, and everything that is drawn from it.

const LONGEST_STEP = 5000; // a longer time between snapshots is a gap in the charts
const RECENT = 5000; // the findings look this far back

const CHARTS = [
  {
    id: "workers",
    title: "Workers",
    series: [{ name: "busy", colour: "blue" }, { name: "idle", colour: "sky" }],
    value: (sample, name) => sample.levels?.[name] ?? null,
    limit: (sample) => sample.limits.max,
    headline: ({ levels, limits }) => [number(levels?.busy ?? null), `busy of ${number(limits.max)}`],
  },
  {
    id: "queue",
    title: "Queue",
    series: [{ name: "queued", colour: "blue" }, { name: "blocked", colour: "amber" }],
    value: (sample, name) => sample.levels?.[name] ?? null,
    limit: (sample) => sample.limits.queue,
    headline: ({ levels, limits }) => [
      number(levels?.queued ?? null),
      limits.queue ? `waiting of ${number(limits.queue)}` : "waiting",
    ],
  },
  {
    id: "outcomes",
    title: "Outcomes",
    series: [
      { name: "succeeded", colour: "green" },
      { name: "failed", colour: "red" },
      { name: "panicked", colour: "pink" },
      { name: "rejected", colour: "amber" },
      { name: "dropped", colour: "violet" },
      { name: "canceled", colour: "grey" },
    ],
    value: (sample, name) => sample.rates?.[name] ?? null,
    total: (sample, name) => sample.outcomes[name],
    headline: ({ rates, outcomes }) => [
      rate(rates ? sum(Object.values(rates)) : null),
      `jobs a second, ${number(sum(Object.values(outcomes)))} in all`,
    ],
  },
];

const BREAKER_TONES = new Map([["closed", "good"], ["half-open", "warn"], ["open", "bad"]]);

class Card {
  constructor() {
    this.root = fromTemplate("card");
    this.jobs = new Table(this.root.querySelector(".jobs"), "No job is running.");
    this.gauges = new Table(this.root.querySelector(".gauges"), "No middleware reports any.");
    this.samples = [];
    this.pointer = null;
    this.charts = CHARTS.map((spec) => new Chart(spec, (pointer) => {
      this.pointer = pointer;
      this.drawCharts();
    }));
    this.root.querySelector(".charts").append(...this.charts.map((chart) => chart.root));
  }

  record(view, time) {
    let last = this.samples.at(-1);
    if (last && (view.name !== this.view.name || view.submitted < this.view.submitted || time < last.time)) {
      [this.samples, last] = [[], undefined]; // another process is answering
    }
    this.view = view;
    if (time === last?.time) return;

    const since = last?.time ?? time;
    const rates = last && Object.fromEntries(Object.entries(view.outcomes).map(
      ([name, count]) => [name, (Math.max(0, count - last.outcomes[name]) * 1000) / (time - since)]));
    const busy = Math.min(view.active, view.workers);
    const levels = { busy, idle: view.workers - busy, queued: view.queued, blocked: view.blocked };
    const sample = { since, time, levels, rates, limits: view.limits, outcomes: view.outcomes };

    // Counters give the average rate across a gap, but the levels in it are unknown.
    const added = time - since <= LONGEST_STEP ? [sample] : [
      { ...sample, time: time - 1000, levels: null },
      { ...sample, since: time - 1000 },
    ];
    this.samples = [...this.samples.filter((old) => old.time > time - HISTORY), ...added];
  }

  // findings lists what is wrong just now, as [tone, text].
  findings() {
    const { view, samples } = this;
    const before = samples.findLast((sample) => sample.time <= samples.at(-1).time - RECENT) ?? samples[0];
    const recent = (name) => view.outcomes[name] - before.outcomes[name];
    const ended = sum(Object.keys(view.outcomes).map(recent));
    const share = (count, what) => count > 0 && [count / ended >= 0.05 ? "bad" : "warn", `${percent(count / ended)} ${what}`];
    const open = view.gauges.filter((gauge) => gauge.text === "open").length;
    return [
      open > 0 && ["bad", open === 1 ? "breaker open" : `${open} breakers open`],
      recent("panicked") > 0 && ["bad", `${number(recent("panicked"))} panicked`],
      share(recent("failed"), "failing"),
      share(recent("rejected") + recent("dropped"), "turned away"),
      share(recent("canceled"), "given up by callers"),
      view.queued > 0 && view.limits.queue !== null && view.queued >= view.limits.queue && ["warn", "queue full"],
      view.blocked > 0 && ["warn", `${number(view.blocked)} blocked`],
    ].filter(Boolean);
  }

  draw() {
    const { view } = this;
    const find = (selector) => this.root.querySelector(selector);
    const state = view.paused && view.state === "running" ? "paused" : view.state.replace("_", " ");
    setText(find("h2"), view.name);
    setText(find(".state"), state);
    find(".state").className = `state badge ${{ running: "good", terminated: "" }[state] ?? "warn"}`;
    setChildren(find(".limits"), describeLimits(view).map((text) => element("li", "", text)));
    setChildren(find(".findings"), this.findings().map(([tone, text]) => element("li", `badge ${tone}`, text)));
    this.shown = this.samples; // what the pointer reads, even while the page is frozen
    this.drawCharts();
    this.jobs.draw(view.jobs.map(jobRow), view.jobs_omitted);
    this.gauges.draw(view.gauges.toSorted(troubleFirst).map(gaugeRow), view.gauges_omitted);
  }

  drawCharts() {
    for (const chart of this.charts) chart.draw(this.shown, this.pointer);
  }
}

function describeLimits({ limits, largest_workers }) {
  return [
    `core ${number(limits.core)}`,
    `max ${number(limits.max)} (reached ${number(largest_workers)})`,
    limits.queue === 0 ? "hand-off" : `queue ${limits.queue === null ? "unbounded" : number(limits.queue)}`,
    `keep-alive ${duration(limits.keep_alive_seconds)}${limits.core_timeout ? ", core too" : ""}`,
  ];
}

class Table {
  constructor(section, whenEmpty) {
    this.section = section;
    this.whenEmpty = whenEmpty;
    this.heights = [];
  }

  draw(rows, omitted) {
    const { section } = this;
    const scroller = section.querySelector(".scroll");
    setChildren(section.querySelector("tbody"), rows);
    const notes = [
      rows.length === 0 && this.whenEmpty,
      omitted > 0 && `Showing ${rows.length} of ${number(rows.length + omitted)}.`,
      scroller.scrollHeight > scroller.clientHeight + 1 && "Scroll for more.",
    ];
    setText(section.querySelector(".note"), notes.filter(Boolean).join(" "));

    // Shrink only after a while, or the cards below would jump every second.
    const height = section.lastElementChild.getBoundingClientRect().bottom - section.getBoundingClientRect().top;
    this.heights = [...this.heights.slice(-9), height];
    section.style.minHeight = `${Math.max(...this.heights)}px`;
  }
}

function row(title, details, ...figures) {
  return element("tr", "",
    element("td", "", element("span", "", title), ...details.filter(Boolean).map((text) => element("small", "", text))),
    ...figures.map((figure) => element("td", "number", figure)));
}

function jobRow(job) {
  const details = [
    job.tenant && `tenant ${job.tenant}`,
    job.serial_key && `key ${job.serial_key}`,
    job.priority && `priority ${job.priority}`,
  ];
  // Start times are known only to a tenth of a second.
  const elapsed = job.elapsed_seconds <= 0.1 ? "≤ 0.1 s" : duration(Math.round(job.elapsed_seconds * 10) / 10);
  return row(job.name || "(unnamed)", details, `${job.id}`, `${job.worker || "caller"}`, elapsed);
}

function gaugeRow(gauge) {
  const reading = gauge.text
    ? element("span", `badge ${BREAKER_TONES.get(gauge.text) ?? ""}`, gauge.text)
    : number(gauge.value);
  return gauge.key ? row(gauge.key, [gauge.name], reading) : row(gauge.name, [gauge.layer], reading);
}

function troubleFirst(a, b) {
  const trouble = (gauge) => ["half-open", "open"].indexOf(gauge.text);
  return trouble(b) - trouble(a);
}
