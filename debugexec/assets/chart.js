// A chart of stacked steps over time. Each sample covers the time from its `since` to its `time`.

const MINUTE = 60_000;
const HISTORY = 5 * MINUTE;
const WIDTH = 1000; // of the SVG's viewBox
const HEIGHT = 100;

// roundUp returns the first round number that is not below value.
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * [1, 2, 3, 4, 5, 6, 8, 10].find((step) => step * magnitude >= value);
}

// A spec has an id, a title and series, each with a name and a colour, and these functions of a sample:
// value (of a series; null if unknown), headline, and optionally limit and total (of a series).
class Chart {
  constructor(spec, onPoint) {
    this.spec = spec;
    this.root = fromTemplate("chart");
    this.root.className = spec.id;
    this.find("h3").textContent = spec.title;
    this.find("svg").setAttribute("aria-label", `${spec.title} over time`);
    this.areas = spec.series.map((series) => {
      const area = document.createElementNS(this.find("svg").namespaceURI, "path");
      area.style.setProperty("--colour", `var(--${series.colour})`);
      this.find("g").prepend(area); // the lowest series is painted last, over the others
      return area;
    });

    const plot = this.find(".plot");
    plot.addEventListener("pointerleave", () => onPoint(null));
    plot.addEventListener("pointermove", (event) => {
      const box = plot.getBoundingClientRect();
      onPoint((event.clientX - box.left) / box.width);
    });
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  knows(sample) {
    return this.spec.value(sample, this.spec.series[0].name) !== null;
  }

  // pointer is how far across the plot the pointer is, from 0 to 1, or null.
  draw(samples, pointer) {
    const latest = samples.at(-1);
    const span = Math.min(HISTORY, Math.max(1, Math.ceil((latest.time - samples[0].since) / MINUTE)) * MINUTE);
    const start = latest.time - span;
    const x = (time) => (Math.max(0, (time - start) / span) * WIDTH).toFixed(1);
    const pointed = pointer === null ? null : samples.find((sample) => sample.time >= start + pointer * span);

    this.drawAreas(samples, x);
    const unseen = [{ since: start, time: samples[0].since }, ...samples.filter((sample) => !this.knows(sample))];
    this.find(".unseen").setAttribute("d", unseen.map((gap) => `M${x(gap.since)} 0H${x(gap.time)}V${HEIGHT}H${x(gap.since)}Z`).join(""));
    this.drawFigures(pointed ?? latest);
    this.find(".cursor").setAttribute("d", pointed ? `M${x((pointed.since + pointed.time) / 2)} 0V${HEIGHT}` : "");
    setText(this.find(".from"), `${span / MINUTE} min ago`);
    setText(this.find(".to"), pointed ? `at ${clock(pointed.time)}` : "now");
  }

  drawAreas(samples, x) {
    const { series, value, limit } = this.spec;
    const stacks = samples.map((sample) => {
      let height = 0;
      return series.map(({ name }) => (height += value(sample, name) ?? 0));
    });

    // A limit far above the readings would flatten them, so it is drawn only once they near it.
    const peak = Math.max(1, ...stacks.map((stack) => stack.at(-1)));
    const bound = limit?.(samples.at(-1)) ?? 0;
    const showBound = bound > 0 && bound <= 4 * peak;
    const ceiling = showBound && bound >= peak ? bound : roundUp(peak);
    const y = (height) => (HEIGHT * (1 - height / ceiling)).toFixed(1);

    this.areas.forEach((area, level) => {
      const steps = samples.map((sample, i) => `V${y(stacks[i][level])}H${x(sample.time)}`);
      area.setAttribute("d", `M${x(samples[0].since)} ${HEIGHT}${steps.join("")}V${HEIGHT}Z`);
    });
    this.find(".limit").setAttribute("d", showBound ? `M0 ${y(bound)}H${WIDTH}` : "");
    setText(this.find(".ceiling"), `${number(ceiling)}${ceiling === bound ? " (limit)" : ""}`);
  }

  drawFigures(sample) {
    const { series, value, headline, total } = this.spec;
    const [figure, unit] = headline(sample);
    setText(this.find("strong"), figure);
    setText(this.find(".unit"), unit);
    setChildren(this.find(".legend"), series.map(({ name, colour }) => {
      const now = value(sample, name);
      const item = element("li", now ? "" : "zero", name,
        element("b", "", total && now !== null ? `${rate(now)}/s` : number(now)),
        element("small", "", total ? number(total(sample, name)) : ""));
      item.dataset.series = name;
      item.style.setProperty("--colour", `var(--${colour})`);
      return item;
    }));
  }
}
