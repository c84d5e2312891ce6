// Numbers into words, and words into elements. Whatever the server sends reaches the page through
// textContent, never as markup.

const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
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
  return share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`;
}

function duration(seconds) {
  if (seconds < 60) return `${precise.format(seconds)} s`;
  const [large, small] = seconds < 3600 ? ["min", "s"] : ["h", "min"];
  const smalls = Math.floor(seconds < 3600 ? seconds : seconds / 60);
  const rest = smalls % 60 ? ` ${smalls % 60} ${small}` : "";
  return `${Math.floor(smalls / 60)} ${large}${rest}`;
}

function clock(milliseconds) {
  return new Date(milliseconds).toLocaleTimeString("en-GB");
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
