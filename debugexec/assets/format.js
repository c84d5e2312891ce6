// Numbers into words, and words into elements. Whatever the server sends reaches the page through
// textContent, never as markup.

const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function number(value) {
  if (value === null) return "–";
  const size = Math.abs(value);
  return (size >= 100_000 ? compact : size >= 100 ? plain : precise).format(value);
}

function rate(value) {
  return value === null ? "–" : number(value >= 10 ? Math.round(value) : Math.round(value * 10) / 10);
}

function percent(share) {
  return share < 0.01 ? "<1%" : `${share < 1 ? Math.min(99, Math.round(share * 100)) : 100}%`;
}

function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds > 0 && seconds < 0.995) return seconds < 0.0001 ? "<0.1 ms" : `${rough.format(seconds * 1000)} ms`;
  if (seconds < 60) return `${rough.format(seconds)} s`;
  const [large, small] = seconds < 3600 ? ["min", "s"] : ["h", "min"];
  const smalls = Math.floor(seconds < 3600 ? seconds : seconds / 60);
  const rest = smalls % 60 ? ` ${smalls % 60} ${small}` : "";
  return `${Math.floor(smalls / 60)} ${large}${rest}`;
}

function clock(milliseconds) {
  return new Date(milliseconds).toLocaleTimeString("en-GB");
}

function ago(time, now) {
  const seconds = Math.max(0, Math.floor((now - time) / 1000));
  if (seconds >= 2 * 86_400) return `${Math.floor(seconds / 86_400)} days ago`;
  return `${duration(seconds < 60 ? seconds : seconds - (seconds % 60))} ago`;
}

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function badge(tone, text) {
  return element("span", `badge ${tone}`, text);
}

// coloured gives a node the colour of a series.
function coloured(node, series) {
  node.classList.add(`series-${series}`);
  return node;
}

// choose wires up a group of buttons, of which showChoice presses one.
function choose(group, onChoice) {
  for (const button of group.children) button.addEventListener("click", () => onChoice(button.value));
}

function showChoice(group, value) {
  for (const button of group.children) button.setAttribute("aria-pressed", button.value === `${value}`);
}

function fromTemplate(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

// setText and setChildren leave alone what has not changed, so that a selection in it survives.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function setChildren(node, children) {
  children.forEach((child, i) => {
    const old = node.children[i];
    if (!old) node.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (node.children.length > children.length) node.lastElementChild.remove();
}
