// Asks the server for a snapshot each second while the tab is visible, and shows it.

const PATIENCE = 5 * SECOND;

// The page's own address, less any user name and password, which fetch refuses.
const source = new URL(location.origin + location.pathname + location.search);
source.searchParams.set("format", "json");

const byId = (id) => document.getElementById(id);
const cards = [];
let latest = null; // the last snapshot
let frozen = null; // the snapshot that Freeze holds
let failure = ""; // why the last request failed
let away = false; // the tab has been hidden since the last request
let notice = ""; // that another process is answering

async function fetchSnapshot(since) {
  const address = new URL(source);
  if (since) address.searchParams.set("since", since);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) throw response;
  const snapshot = await response.json();
  if (!Array.isArray(snapshot?.executors)) throw new SyntaxError();
  return snapshot;
}

function explain(error) {
  const { status } = error;
  if (status === 401 || status === 403) return `Access was denied (HTTP ${status}). Reload the page to sign in again.`;
  if (status >= 502 && status <= 504) return `The service is down or overloaded (HTTP ${status}).`;
  if (status) return `The service answered with an error (HTTP ${status}).`;
  if (error.name === "TimeoutError") return `The service did not answer within ${PATIENCE / SECOND} seconds.`;
  if (error.name === "SyntaxError") return "Something else answered in place of the service, perhaps a sign-in page.";
  return "The service cannot be reached: it has stopped, or the network is down.";
}

async function update() {
  let snapshot = await fetchSnapshot(latest?.time);
  if (latest && (snapshot.host !== latest.host || snapshot.started !== latest.started)) {
    snapshot = await fetchSnapshot();
    notice = describeChange(snapshot);
  }
  const now = Date.parse(snapshot.time);
  const continues = latest && snapshot.host === latest.host && (snapshot.started === latest.started || restarted(snapshot));
  snapshot.executors.forEach((view, i) => {
    const earlier = continues && latest.executors[i]?.name === view.name ? latest.executors[i].history : null;
    view.history = new History(view, now, earlier);
  });
  latest = snapshot;
}

// A process that started before the last snapshot was running beside the one that sent it.
function restarted(snapshot) {
  return snapshot.host === latest.host && Date.parse(snapshot.started) >= Date.parse(latest.time);
}

function describeChange(snapshot) {
  const started = clock(Date.parse(snapshot.started));
  return restarted(snapshot)
    ? `The service restarted at ${started}. The charts keep what this tab saw before that. All else starts again.`
    : `Another process is answering: on ${snapshot.host}, started at ${started}. After a restart, that is as it should be. Behind a load balancer, open one instance instead.`;
}

function describeConnection() {
  if (failure) return ["bad", "Disconnected"];
  if (!latest || away) return ["", "Connecting"];
  return frozen ? ["warn", `Frozen at ${clock(Date.parse(frozen.time))}`] : ["good", `Live ${clock(Date.parse(latest.time))}`];
}

function draw() {
  const shown = frozen ?? latest;
  const [tone, connection] = describeConnection();
  byId("connection").className = tone;
  setText(byId("connection"), connection);

  const age = shown ? ` The figures below are from ${clock(Date.parse(shown.time))}.` : "";
  byId("problem").hidden = !failure;
  setText(byId("problem"), failure && `${failure}${age} Still trying.`);
  byId("notice").hidden = !notice;
  setText(byId("notice").firstElementChild, notice);

  // A finding left in a hidden tab's title would go stale.
  const trouble = latest?.executors.flatMap((view) => view.findings).find(({ level }) => level === "bad")?.title;
  document.title = [!away && (failure ? "Disconnected" : trouble), latest?.host, "Penstock"].filter(Boolean).join(" · ");
  if (shown) drawSnapshot(shown, tone === "good");
}

function drawSnapshot({ executors, host, started, time }, live) {
  const now = Date.parse(time);
  if (cards.length !== executors.length) {
    cards.splice(0, cards.length, ...executors.map(() => new Card()));
    document.querySelector("main").replaceChildren(...cards.map((card) => card.root));
  }
  executors.forEach((view, i) => cards[i].draw(view, now, live));
  setText(byId("host"), `${host}, started ${ago(Date.parse(started), now)}`);
  byId("nothing").hidden = cards.length > 0;
}

async function untilVisible() {
  while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

document.addEventListener("visibilitychange", () => {
  away = true;
  draw();
});
byId("json").href = source;
byId("freeze").addEventListener("click", () => {
  frozen = frozen ? null : latest;
  byId("freeze").setAttribute("aria-pressed", Boolean(frozen));
  draw();
});
byId("dismiss").addEventListener("click", () => {
  notice = "";
  draw();
});

for (;;) {
  await untilVisible();
  const next = new Promise((resolve) => setTimeout(resolve, SECOND));
  failure = await update().then(() => "", explain);
  away = document.hidden;
  draw();
  await next;
}
