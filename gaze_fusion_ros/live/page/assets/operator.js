// Follows the node's state, and passes on what the operator asks. All text is set as text.

const LOST_MS = 2000;
const PAUSE_MS = 100;
const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const [overlay, name, modes] = [byId("overlay"), byId("name"), byId("modes").children];

function filled(template, texts) {
  const item = byId(template).content.firstElementChild.cloneNode(true);
  for (const [part, text] of Object.entries(texts)) item.querySelector(part).textContent = text;
  return item;
}

function reportItem({ name, level, message, values }) {
  const rate = "rate_hz" in values ? `${values.rate_hz.toFixed(1)} Hz` : "";
  const item = filled("report", { ".badge": level, b: name, ".rate": rate, p: message });
  item.querySelector(".badge").classList.add(level);
  return item;
}

// An item that stays the same is left alone, so that its text can be selected.
function list(id, items) {
  const shown = byId(id).children;
  items.forEach((item, at) => {
    if (!shown[at]) byId(id).append(item);
    else if (!shown[at].isEqualNode(item)) shown[at].replaceWith(item);
  });
  while (shown.length > items.length) shown[items.length].remove();
}

function show({ mode, reports, markers }) {
  for (const button of modes) button.setAttribute("aria-pressed", button.value === mode);
  const level = reports.find((report) => report.name === "recording")?.level;
  byId("recording").textContent = level && level !== "ERROR" ? "Recording" : "Not recording";
  byId("recording").className = `badge ${level ?? "WARN"}`;
  const failed = reports.filter((report) => report.level === "ERROR");
  byId("errors").textContent = failed.map((report) => report.name).join(", ");
  name.placeholder = `marker ${(markers[0]?.number ?? 0) + 1}`;
  list("health", reports.map(reportItem));
  list("markers", markers.map(({ time, name }) => filled("listed-marker", { time, bdi: name })));
}

// Returns whether it was done, and shows why not.
async function ask(what, values) {
  let reason = "There is no connection to the node.";
  try {
    const answer = await fetch(`/${what}`, { method: "POST", body: JSON.stringify(values) });
    reason = await answer.text();
    return answer.ok;
  } catch {
    return false;
  } finally {
    byId(`${what}-answer`).textContent = reason;
  }
}

for (const button of modes) button.onclick = () => ask("mode", { mode: button.value });
byId("marker").onsubmit = async (event) => {
  event.preventDefault();
  const typed = name.value;
  const isKept = await ask("marker", { name: typed.trim() || name.placeholder });
  if (isKept && name.value === typed) name.value = "";
};

// A picture that cannot be had is hidden, so that an old one is never taken for the present.
async function showPicture(isWanted) {
  if (isWanted) overlay.src = `/overlay.jpg?${Date.now()}`;
  const decoded = () => overlay.decode().then(() => true, () => false);
  overlay.hidden = !(isWanted && (await Promise.race([decoded(), pause(LOST_MS)])));
}

for (;;) {
  let state;
  try {
    const answer = await fetch("/operator.json", { signal: AbortSignal.timeout(LOST_MS) });
    state = await answer.json();
  } catch {}
  document.body.classList.toggle("lost", !state);
  if (state) show(state);
  await showPicture(state?.has_picture && !document.hidden);
  await pause(PAUSE_MS);
}
