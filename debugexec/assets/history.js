// The server's samples, joined across requests and cut into the columns of a chart.

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const OUTCOMES = ["succeeded", "failed", "panicked", "rejected", "dropped", "canceled"];

// The lengths of time that a chart can show, with the width of a column and the time between labels.
const RANGES = [
  { length: MINUTE, column: SECOND, label: 15 * SECOND },
  { length: 5 * MINUTE, column: 2 * SECOND, label: MINUTE },
  { length: 15 * MINUTE, column: 5 * SECOND, label: 3 * MINUTE },
];

// A History never changes, so a frozen page can keep one.
class History {
  // earlier is the history from the last request, which may have been to a process that has gone.
  constructor(view, now, earlier) {
    const fresh = view.history.map((sample) => {
      const to = Date.parse(sample.time);
      return { ...sample, from: to - sample.seconds * SECOND, to };
    });
    const oldest = now - RANGES.at(-1).length;
    const kept = (earlier?.samples ?? []).filter(({ to }) => to > oldest && to < (fresh[0]?.to ?? Infinity));
    this.samples = [...kept, ...fresh];

    // The second under way has no sample yet. A longer silence means that the executor is idle.
    const last = this.samples.at(-1);
    const started = Date.parse(view.started);
    this.latest = last && last.to > started && now - last.to < 2 * SECOND ? last : null;
    this.end = this.latest?.to ?? now;
    this.recorded = [...(earlier?.recorded ?? []).filter(({ from, to }) => from < started && to > oldest), { from: started, to: this.end }];
  }

  // The fewest whole minutes that show all there is.
  get fittingRange() {
    const minutes = Math.max(1, Math.ceil((this.end - this.recorded[0].from) / MINUTE));
    const length = Math.min(minutes * MINUTE, RANGES.at(-1).length);
    return { ...RANGES.find((range) => range.length >= length), length };
  }

  // columns has null values for a time that was not recorded.
  columns({ length, column }) {
    const columns = [];
    for (let from = Math.floor((this.end - length) / column) * column; from < this.end; from += column) {
      const span = { from, to: Math.min(from + column, this.end) };
      const recorded = sum(this.recorded.map((other) => overlap(span, other)));
      const samples = this.samples.filter((sample) => overlap(span, sample) > 0);
      columns.push({ ...span, values: recorded > 0 ? summarize(samples, span, recorded) : null });
    }
    return columns;
  }
}

function overlap(a, b) {
  return Math.max(0, Math.min(a.to, b.to) - Math.max(a.from, b.from));
}

// summarize gives the average of each rate, and the peak of everything else.
function summarize(samples, span, milliseconds) {
  // A sample's levels were read at its end. Counting them in every column that it touches would widen each peak.
  const ending = samples.filter(({ to }) => to <= span.to);
  const readings = ending.length > 0 ? ending : samples;
  const peak = (read) => Math.max(0, ...readings.map(read));
  const slowest = (field) => (readings.some((sample) => sample[field]) ? peak((sample) => sample[field]?.p99 ?? 0) : null);
  const average = (name) =>
    sum(samples.map((sample) => (sample.outcomes[name] * overlap(span, sample)) / sample.seconds)) / milliseconds;
  return {
    ...Object.fromEntries(OUTCOMES.map((name) => [name, average(name)])),
    working: peak((sample) => sample.active - sample.parked),
    parked: peak((sample) => sample.parked),
    queued: peak((sample) => sample.queued),
    blocked: peak((sample) => sample.blocked),
    wait: slowest("wait_seconds"),
    run: slowest("run_seconds"),
  };
}

// presentValues are the levels at this moment, and the rates and times of the latest second.
function presentValues(view, { latest }) {
  const values = latest ? summarize([latest], latest, latest.to - latest.from) : summarize([], null, SECOND);
  return { ...values, working: view.active - view.parked, parked: view.parked, queued: view.queued, blocked: view.blocked };
}
