// One executor's card.

const CHARTS = [
  { id: "outcomes", title: "Outcomes", series: OUTCOMES, format: rate, least: 1, unit: () => "jobs a second" },
  { id: "times", title: "Time, p99", series: ["run", "wait"], lines: true, format: duration, least: 0.001, unit: () => "to run" },
  {
    id: "running", title: "Running", series: ["working", "parked"], format: number, least: 1,
    limit: (view) => (view.sized ? view.limits.max : 0),
    unit: (view) => (view.sized ? `(max ${number(view.limits.max)})` : ""),
  },
  {
    id: "queue", title: "Waiting", series: ["queued", "blocked"], format: number, least: 1,
    limit: (view) => view.limits.queue,
    unit: ({ limits }) => (limits.queue ? `(room for ${number(limits.queue)})` : ""),
  },
];

class Card {
  constructor() {
    this.root = fromTemplate("card");
    this.names = new Table(this.find(".names"), "No job has been seen in the last 15 minutes.");
    this.busiest = new Table(this.find(".busiest"), "No job with a tenant ran.");
    this.refused = new Table(this.find(".refused"), "No tenant was turned away.");
    this.events = new Table(this.find(".events"), "");
    this.jobs = new Table(this.find(".jobs"), "No job is running.");
    this.gauges = new Table(this.find(".gauges"), "No middleware reports any.");

    this.pointer = null;
    const point = (time) => {
      this.pointer = time;
      this.drawCharts();
    };
    this.charts = CHARTS.map((spec) => new Chart(spec, point));
    this.find(".charts").append(...this.charts.map((chart) => chart.root));
    this.root.addEventListener("pointerdown", (event) => event.target.closest(".plot") || point(null));

    this.range = null; // until the reader chooses one
    choose(this.find(".range"), (minutes) => {
      this.range = RANGES.find(({ length }) => length === minutes * MINUTE);
      this.drawHistory();
    });
    this.period = "last_10s";
    choose(this.find(".period"), (period) => {
      this.period = period;
      this.drawPeriod();
    });
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  // live is false if the view is old: the page is frozen, hidden or disconnected.
  draw(view, now, live) {
    Object.assign(this, { view, now, live });
    this.drawHeader();
    this.drawHistory();
    this.drawPeriod();
    const started = { time: view.started, name: "started", key: "", text: "Nothing is known of the time before." };
    const events = [...(view.events_omitted ? [] : [started]), ...view.events].reverse();
    this.events.draw(events.map((event) => eventRow(event, now)), view.events_omitted);
    const totals = OUTCOMES.map((name) => `${number(view.outcomes[name])} ${name}`);
    setText(this.find(".totals"), `Since the executor was made: ${totals.join(", ")}.`);
    this.jobs.draw(view.jobs.map(jobRow), view.jobs_omitted);
    this.gauges.draw(view.gauges.toSorted((a, b) => troubleOf(b) - troubleOf(a)).map(gaugeRow), view.gauges_omitted);
  }

  drawHeader() {
    const { view, now, live } = this;
    const state = view.paused && view.state === "running" ? "paused" : view.state.replace("_", " ");
    const worst = view.findings.find(({ level }) => level !== "past")?.level;
    const tone = worst ?? { running: "good", terminated: "" }[state] ?? "warn";
    setText(this.find("h2"), view.name);
    setText(this.find(".state"), live ? state : `${state} at ${clock(now)}`);
    this.find(".state").className = `state badge ${live && !worst ? tone : ""}`;
    this.root.dataset.tone = live ? tone : "";
    setChildren(this.find(".limits"), describeLimits(view).map((text) => element("li", "", text)));

    const calm = { level: "calm", title: "", text: live ? "Nothing is wrong now." : `Nothing was wrong at ${clock(now)}.` };
    const findings = tone === "good" ? [calm, ...view.findings] : view.findings;
    setChildren(this.find(".findings"), findings.map((finding) => findingItem(finding, now)));
  }

  drawHistory() {
    const { view } = this;
    const range = this.range ?? view.history.fittingRange;
    showChoice(this.find(".range"), range.length / MINUTE);
    this.scene = {
      view, range, live: this.live, end: view.history.end,
      columns: view.history.columns(range), present: presentValues(view, view.history),
    };
    this.drawCharts();
  }

  drawCharts() {
    const pointed = this.pointer === null ? null : this.scene.columns.find(({ to }) => to > this.pointer);
    for (const chart of this.charts) chart.draw({ ...this.scene, pointed });
  }

  drawPeriod() {
    const period = this.view[this.period];
    showChoice(this.find(".period"), this.period);
    this.names.draw(nameRows(this.view, period));
    this.busiest.draw(period.busiest_tenants.map((tenant) => busyTenantRow(tenant, period.seconds)));
    this.refused.draw(period.most_refused_tenants.map(refusedTenantRow));
    this.find(".tenants").hidden = this.view.last_15m.busiest_tenants.length + this.view.last_15m.most_refused_tenants.length === 0;
  }
}

function findingItem({ level, title, text, from, to }, now) {
  const item = element("li", level, element("b", "", title), element("span", "", text));
  if (level === "past") {
    const [start, end] = [Date.parse(from), Date.parse(to)];
    item.firstChild.prepend("Earlier: ");
    item.lastChild.append(" ", element("small", "", `${clock(start)} to ${clock(end)}, ended ${ago(end, now)}`));
  }
  return item;
}

function describeLimits({ limits, sized, largest_workers }) {
  const size = [
    `core ${number(limits.core)}`,
    `max ${number(limits.max)} (reached ${number(largest_workers)})`,
    `keep-alive ${duration(limits.keep_alive_seconds)}${limits.core_timeout ? ", core too" : ""}`,
  ];
  return [
    ...(sized ? size : ["no size", `${number(limits.max)} background jobs at a time`]),
    limits.queue === 0 ? "hand-off" : `queue ${limits.queue === null ? "unbounded" : number(limits.queue)}`,
  ];
}
