// Asks the server for a snapshot each second while the tab is visible, and shows it.

const INTERVAL = 1000;
const PATIENCE = 5000;

// The page's own address, less any user name and password, which fetch refuses.
const source = new URL(location.origin + location.pathname + location.search);
source.searchParams.set("format", "json");

const byId = (id) => document.getElementById(id);
const cards = [];
let latest = null;
let failure = null;
let frozen = false;

async function fetchSnapshot() {
  const response = await fetch(source, { signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

function record(snapshot) {
  if (snapshot.host !== latest?.host || snapshot.executors.length !== cards.length) {
    cards.splice(0, cards.length, ...snapshot.executors.map(() => new Card()));
  }
  snapshot.executors.forEach((view, i) => cards[i].record(view, Date.parse(snapshot.time)));
  latest = snapshot;
}

function showConnection(tone, text) {
  byId("connection").className = tone;
  setText(byId("connection"), text);
}

function draw() {
  const time = latest && clock(Date.parse(latest.time));
  byId("problem").hidden = !failure;
  if (failure) {
    const age = latest ? ` These figures are from ${time}.` : "";
    setText(byId("problem"), `The service is not answering (${failure.message}).${age} Still trying.`);
    showConnection("bad", "Disconnected");
    document.title = "Disconnected · Penstock";
  } else if (latest) {
    showConnection(frozen ? "warn" : "good", `${frozen ? "Frozen at" : "Live"} ${time}`);
    drawSnapshot();
  }
}

function drawSnapshot() {
  const main = document.querySelector("main");
  if (main.firstChild !== cards[0]?.root) main.replaceChildren(...cards.map((card) => card.root));
  for (const card of cards) card.draw();
  setText(byId("host"), latest.host);
  byId("nothing").hidden = cards.length > 0;
  const [, trouble] = cards.flatMap((card) => card.findings()).find(([tone]) => tone === "bad") ?? [];
  document.title = [trouble, latest.host, "Penstock"].filter(Boolean).join(" · ");
}

async function untilVisible() {
  while (document.hidden) {
    document.title = "Penstock"; // a finding left in the tab would go stale
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

byId("json").href = source;
byId("freeze").addEventListener("click", () => {
  frozen = !frozen;
  byId("freeze").setAttribute("aria-pressed", frozen);
  draw();
});

for (;;) {
  await untilVisible();
  const next = new Promise((resolve) => setTimeout(resolve, INTERVAL));
  try {
    record(await fetchSnapshot());
    failure = null;
  } catch (error) {
    failure = error;
  }
  if (!frozen) draw();
  await next;
}
