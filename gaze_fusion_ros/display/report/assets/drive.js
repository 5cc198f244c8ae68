// The drive's data, and which part of it is in view. All other scripts share this one's scope.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { columns, bits, vehicle } = data;
const times = columns.time_s;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Names the parts of a plan, which timeline.py writes as rows to save room. */
function readPlan([time, pose, gaze, rows]) {
  const users = rows.map(([id, label, state, x, y, length, width, heading, path]) => (
    { id, label, state: state.replace("not ", "un"), x, y, length, width, heading, path }
  ));
  return { time, pose, gaze, users };
}

const events = data.events.map(([kind, userId, lasted, row]) => {
  const plan = readPlan(row);
  return { kind, user: plan.users.find(({ id }) => id === userId), lasted, plan, time: plan.time };
});
const plans = [...data.plans.map(readPlan), ...events.map((event) => event.plan)];
plans.sort((a, b) => a.time - b.time);
const planTimes = plans.map((plan) => plan.time);

/** The index of the last sorted value that is not above this one, or else 0. */
function indexAt(values, value) {
  let [low, high] = [0, values.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

const has = (row, flag) => (columns.flags[row] & bits[flag]) !== 0;
const steps = times.slice(1).map((time, row) => time - times[row]).sort((a, b) => a - b);
const usualStep = Math.min(steps[steps.length >> 1] || 0.1, 2);
const [startTime, endTime] = [times[0], times.at(-1) + usualStep];
const wholeSpan = endTime - startTime;
/** A row lasts until the next, unless the camera fell silent. */
const rowEnd = (row) => Math.min(times[row + 1] ?? endTime, has(row, "gap") ? times[row] + usualStep : Infinity);

function clock(time, decimals = 1) {
  const rounded = Number(time.toFixed(decimals));
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0")}`;
}

/** Sends "range" and "cursor" when they change. */
class View extends EventTarget {
  from = startTime;
  to = endTime;
  cursor = startTime;
  shortest = Math.min(10 * usualStep, wholeSpan);

  get span() { return this.to - this.from; }
  get isWhole() { return this.span >= wholeSpan - 1e-6; }
  get rows() { return [indexAt(times, this.from), indexAt(times, this.to)]; }

  show(from, span) {
    span = clamp(span, this.shortest, wholeSpan);
    this.from = clamp(from, startTime, endTime - span);
    this.to = this.from + span;
    this.dispatchEvent(new Event("range"));
    this.point(this.cursor);
  }

  zoom(factor, about = this.cursor) {
    const span = clamp(this.span * factor, this.shortest, wholeSpan);
    this.show(about - ((about - this.from) * span) / this.span, span);
  }

  point(time) {
    this.cursor = clamp(time, this.from, this.to);
    this.dispatchEvent(new Event("cursor"));
  }
}
const view = new View();

/** Keeps the view in the browser's history, so that Back, Forward and a reload find it as it was left. */
class Trail {
  #timer = null;

  constructor() {
    this.#restore();
    addEventListener("popstate", () => this.#restore());
    // Browsers refuse to have their history rewritten at every move of the mouse.
    view.addEventListener("range", () => (this.#timer ??= setTimeout(() => this.#save(), 350)));
    addEventListener("click", () => this.#save(), { capture: true });
  }

  /** Call it before a jump within the page, which Back then undoes. */
  leave() {
    this.#save();
    history.pushState(history.state, "");
  }

  #save() {
    clearTimeout(this.#timer);
    this.#timer = null;
    history.replaceState({ from: view.from, span: view.span, cursor: view.cursor }, "");
  }

  #restore() {
    const { from, span, cursor } = history.state ?? view;
    view.show(from, span);
    view.point(cursor);
  }
}
