// A chart of steps over time, which can be read with a mouse, a finger or the keyboard.

const WIDTH = 1000; // of the SVG's viewBox
const HEIGHT = 100;

// roundUp returns the first round number that is not below value.
function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * [1, 2, 3, 4, 5, 6, 8, 10].find((step) => step * magnitude >= value);
}

// A spec has an id, a title, the names of its series, a format for their values and the least height
// of its scale. Its series are stacked, unless it says lines. It may have a limit, and a headline's unit.
class Chart {
  // onPoint is told the time that the reader points at, or null.
  constructor(spec, onPoint) {
    this.spec = spec;
    this.root = fromTemplate("chart");
    this.root.classList.add(spec.id, spec.lines ? "lines" : "areas");
    this.plot = this.find(".plot");
    this.plot.setAttribute("aria-label", `${spec.title} over time`);
    this.find("h3").textContent = spec.title;
    this.paths = spec.series.map((name) => {
      const path = coloured(document.createElementNS(this.find("svg").namespaceURI, "path"), name);
      this.find("g").prepend(path); // the lowest series is painted last, over the others
      return path;
    });
    this.listen(onPoint);
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  listen(onPoint) {
    const { plot } = this;
    const point = (event) => {
      const box = plot.getBoundingClientRect();
      const { end, range } = this.scene;
      onPoint(end - Math.max(1, Math.min(1, (box.right - event.clientX) / box.width) * range.length));
    };
    plot.addEventListener("pointerdown", point);
    plot.addEventListener("pointermove", point);
    // A lifted finger leaves too, but its reading must stay to be read.
    plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && onPoint(null));
    plot.addEventListener("blur", (event) => event.relatedTarget?.matches(".plot") || onPoint(null));
    plot.addEventListener("keydown", (event) => {
      const { columns, pointed } = this.scene;
      const steps = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity, Escape: Infinity }[event.key];
      if (!steps || event.altKey || event.metaKey) return;
      event.preventDefault();
      const index = (pointed ? columns.indexOf(pointed) : columns.length) + steps;
      onPoint(columns[Math.max(0, index)]?.from ?? null);
    });
  }

  // A scene has the view, its columns, their range and end, the present values and the pointed column.
  draw(scene) {
    this.scene = scene;
    const { columns, range, end, pointed } = scene;
    const x = (time) => +(Math.max(0, 1 - (end - time) / range.length) * WIDTH).toFixed(1);
    const trace = (selector, parts) => this.find(selector).setAttribute("d", parts.join(""));

    this.drawSeries(x);
    trace(".unrecorded", columns.filter(({ values }) => !values).map(({ from, to }) => `M${x(from)} 0H${x(to)}V${HEIGHT}H${x(from)}Z`));
    trace(".cursor", pointed ? [`M${x((pointed.from + pointed.to) / 2)} 0V${HEIGHT}`] : []);

    const times = [];
    for (let time = end - (end % range.label); time > end - range.length; time -= range.label) times.unshift(time);
    trace(".grid", [`M0 0H${WIDTH}M0 ${HEIGHT}H${WIDTH}`, ...times.map((time) => `M${x(time)} 0V${HEIGHT + 5}`)]);
    setChildren(this.find(".axis"), times.filter((time) => x(time) > 60 && x(time) < WIDTH - 60).map((time) => {
      const label = element("span", "", range.label < MINUTE ? clock(time) : clock(time).slice(0, 5));
      label.style.left = `${(100 * x(time)) / WIDTH}%`;
      return label;
    }));
    this.drawFigures();
  }

  drawSeries(x) {
    const { series, lines, least, format, limit } = this.spec;
    const { columns, view } = this.scene;
    const heights = columns.map(({ values }) => {
      let stack = 0;
      return series.map((name) => (lines ? values?.[name] ?? null : (stack += values?.[name] ?? 0)));
    });

    // A limit far above the readings would flatten them, so it is drawn only once they near it.
    const peak = Math.max(least, ...heights.flat());
    const bound = limit?.(view) ?? 0;
    const showBound = bound > 0 && bound <= 4 * peak;
    const ceiling = showBound && bound >= peak ? bound : roundUp(peak);
    const y = (height) => (HEIGHT * (1 - height / ceiling)).toFixed(1);

    this.paths.forEach((path, level) => {
      const steps = columns.map(({ from, to }, i) => {
        const height = heights[i][level];
        if (height === null) return "";
        const joined = !lines || (i > 0 && heights[i - 1][level] !== null);
        return `${joined ? "V" : `M${x(from)} `}${y(height)}H${x(to)}`;
      }).join("");
      path.setAttribute("d", lines ? steps : `M0 ${HEIGHT}${steps}V${HEIGHT}Z`);
    });
    this.find(".limit").setAttribute("d", showBound ? `M0 ${y(bound)}H${WIDTH}` : "");
    setText(this.find(".ceiling"), `${format(ceiling)}${ceiling === bound ? " (limit)" : ""}`);
  }

  drawFigures() {
    const { series, format, lines, unit } = this.spec;
    const { columns, pointed, present, view, end, live } = this.scene;
    const values = pointed ? pointed.values : present;
    const value = (name) => values?.[name] ?? null;
    const when = pointed ? `${values ? "at" : "not recorded at"} ${clock(pointed.from)}` : live ? "now" : `at ${clock(end)}`;

    setText(this.find("strong"), format(lines || !values ? value(series[0]) : sum(series.map(value))));
    setText(this.find(".unit"), unit(view));
    setText(this.find(".when"), `${when}:`);
    this.root.classList.toggle("pointed", Boolean(pointed));
    setChildren(this.find(".legend"), series.map((name) =>
      coloured(element("li", value(name) ? "" : "zero", name, " ", element("b", "", format(value(name)))), name)));

    this.plot.setAttribute("aria-valuemax", columns.length);
    this.plot.setAttribute("aria-valuenow", pointed ? columns.indexOf(pointed) : columns.length);
    this.plot.setAttribute("aria-valuetext", `${when}: ${series.map((name) => `${name} ${format(value(name))}`).join(", ")}`);
  }
}
