// Shows what the node says, for as long as it keeps saying it.

const LOST_MS = 1000;
const RETRY_MS = 250;
const SIGN_RADIUS = 68;
const byId = (id) => document.getElementById(id);

function use(shape, level, transform) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", "use");
  element.setAttribute("href", shape);
  element.setAttribute("class", level);
  element.setAttribute("transform", transform);
  return element;
}

const sector = ({ level, bearing_deg }) => use("#sector", level, `rotate(${-bearing_deg})`);
const sign = ({ level, bearing_deg }) =>
  use("#sign", level, `rotate(${-bearing_deg}) translate(0 ${-SIGN_RADIUS}) rotate(${bearing_deg})`);

function show({ shows, hazards }) {
  document.body.dataset.shows = shows;
  byId("sectors").replaceChildren(...hazards.map(sector));
  byId("signs").replaceChildren(...hazards.map(sign));
}

// An animation and not a timer: the browser ends it even if this script has stopped.
let reprieve;
function putOffLostConnection() {
  reprieve?.cancel();
  const timing = { delay: LOST_MS, duration: 100, fill: "backwards" };
  reprieve = byId("no-connection").animate({ opacity: [0, 1] }, timing);
}

// The browser lets go of the lock whenever the page is hidden, and may refuse it.
const keepScreenOn = () => navigator.wakeLock?.request().catch(() => {});
document.addEventListener("visibilitychange", keepScreenOn);
keepScreenOn();

// One request at a time, so that no old state can queue up behind a slow browser.
for (let changes = ""; ; ) {
  try {
    const answer = await fetch(`/driver.json?${changes}`, { signal: AbortSignal.timeout(LOST_MS) });
    const state = await answer.json();
    show(state);
    putOffLostConnection();
    changes = state.changes;
  } catch {
    changes = "";
    await new Promise((done) => setTimeout(done, RETRY_MS));
  }
}
