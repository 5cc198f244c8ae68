// Draws the lanes, and lets the reader point, zoom and pan.

const LANE_GAP = 9;
const AXIS_HEIGHT = 18;
const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

class Timeline {
  #drag = null;

  constructor(canvas, onPick) {
    this.canvas = canvas;
    const fitHeight = () => (canvas.style.height = `${this.#top(lanes.length) + AXIS_HEIGHT - this.#heading}px`);
    addEventListener("resize", fitHeight);
    printing.addEventListener("change", fitHeight);
    fitHeight();
    this.redraw = keepDrawn(canvas, (pen) => this.#draw(pen), "range", "cursor");
    canvas.onpointerdown = (event) => this.#press(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = (event) => this.#release(event, onPick);
    canvas.onpointercancel = () => (this.#drag = null);
    canvas.ondblclick = () => view.show(startTime, wholeSpan);
    addEventListener("keydown", (event) => this.#isInSight && this.#key(event));
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  /** The keys work whenever it is, however the reader came to it. */
  get #isInSight() {
    const { top, bottom } = this.canvas.getBoundingClientRect();
    return top < innerHeight && bottom > 0 && !byId("enlarged").open;
  }

  // In a narrow window, a lane's title stands above it and not beside it.
  get #heading() { return this.canvas.clientWidth < 560 ? 16 : 0; }
  get #left() { return this.#heading ? 34 : 170; }
  get #width() { return this.canvas.clientWidth - this.#left; }
  #top(index) { return lanes.slice(0, index).reduce((y, lane) => y + lane.height + LANE_GAP + this.#heading, this.#heading + 2); }
  #time(x) { return view.from + ((x - this.#left) / this.#width) * view.span; }

  #press(event) {
    if (event.button) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.#drag = { from: event.offsetX, to: event.offsetX, pans: event.shiftKey || event.pointerType === "touch" };
    view.point(this.#time(event.offsetX));
  }

  #move(event) {
    if (this.#drag?.pans) view.show(view.from + this.#time(this.#drag.to) - this.#time(event.offsetX), view.span);
    if (this.#drag) this.#drag.to = event.offsetX;
    view.point(this.#time(event.offsetX));
  }

  #release(event, onPick) {
    const drag = this.#drag;
    this.#drag = null;
    if (!drag) return;
    const [from, to] = [drag.from, drag.to].map((x) => clamp(this.#time(x), view.from, view.to)).sort((a, b) => a - b);
    if (Math.abs(drag.to - drag.from) > 4) {
      if (!drag.pans) view.show(from, to - from);
    } else {
      const band = Math.floor(((event.offsetY - this.#top(0)) / lanes[0].height) * lanes[0].bands.length);
      if (lanes[0].bands[band]) onPick(from, (6 * view.span) / this.#width, lanes[0].bands[band][0]);
    }
    this.redraw();
  }

  #wheel(event) {
    if (event.ctrlKey || event.metaKey) view.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), this.#time(event.offsetX));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) view.show(this.#time(this.#left + event.deltaX), view.span);
    else return; // The page scrolls as usual.
    event.preventDefault();
  }

  #key(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(direction || factor)) return;
    event.preventDefault();
    if (factor) return view.zoom(factor);
    const rows = Math.ceil(view.span / usualStep / 200);
    const time = times[clamp(indexAt(times, view.cursor) + direction * rows, 0, times.length - 1)];
    if (time < view.from || time > view.to) view.show(time - view.span / 2, view.span);
    view.point(time);
  }

  #draw(pen) {
    const [left, width, bottom] = [this.#left, this.#width, pen.height - AXIS_HEIGHT - LANE_GAP];
    const x = (time) => left + ((time - view.from) / view.span) * width;
    const tick = TICKS_S.find((step) => (step / view.span) * width > 64) ?? roundUp(view.span / 4);
    const ticks = [];
    for (let count = Math.ceil(view.from / tick); count * tick <= view.to; count++) ticks.push(count * tick);
    const warned = ["held", "advisory", "alert"].map((flag) => [flag, spans(flag, x)]);
    const isTinted = warned.every(([, found]) => found.length <= 20); // More would only be stripes.

    lanes.forEach((lane, index) => {
      const top = this.#top(index);
      const across = ([from, to]) => [from, top, to, top + lane.height];
      this.#drawTitle(pen, lane, top);
      pen.boxes([across([left, pen.width])], "well");
      pen.clipped(left, top - 1, width, lane.height + 2, () => {
        pen.boxes(ticks.map((time) => across([Math.round(x(time)), Math.round(x(time)) + 1])), "line");
        if (lane.curves && isTinted) for (const [flag, found] of warned) pen.boxes(found.map(across), flag, 0.11);
        drawLane(pen, lane, x, top);
      });
      pen.boxes([across([x(view.cursor) - 0.5, x(view.cursor) + 0.5])], "ink", 0.75);
    });
    for (const time of ticks.filter((time) => x(time) < pen.width - 16)) {
      pen.text(clock(time, tick < 1 ? 1 : 0), x(time), bottom + 14, { align: "center" });
    }
    pen.boxes([[x(view.cursor) - 3, bottom, x(view.cursor) + 3, bottom + 3]], "ink");
    if (this.#drag && !this.#drag.pans) {
      pen.boxes([[Math.max(this.#drag.from, left), 0, Math.max(this.#drag.to, left), bottom]], "unnoticed", 0.18);
    }
  }

  #drawTitle(pen, lane, top) {
    const reading = lane.read(indexAt(times, view.cursor));
    const title = { tone: "ink", weight: 600, size: 12 };
    if (this.#heading) {
      pen.text(lane.title, this.#left, top - 9, title);
      pen.text(reading, pen.width, top - 9, { align: "right", size: 12 });
    } else {
      pen.text(lane.title, 0, top + lane.height / 2 - 7, title);
      pen.text(reading, 0, top + lane.height / 2 + 8, { size: 12 });
    }
    lane.labels?.forEach((label, isTop) => {
      pen.text(label, this.#left - 5, isTop ? top + 5 : top + lane.height - 5, { align: "right", size: 10 });
    });
  }
}

/** The stretches of x in view that have a flag, none too thin to see. */
function spans(flag, x) {
  const found = [];
  for (let [row, last] = view.rows; row <= last; row++) {
    if (!has(row, flag)) continue;
    const [from, to] = flag === "gap" ? [x(rowEnd(row)), x(times[row + 1])] : [x(times[row]), x(rowEnd(row))];
    if (found.length && from <= found.at(-1)[1] + 0.01) found.at(-1)[1] = Math.max(to, found.at(-1)[1]);
    else found.push([from, Math.max(to, from + 1.5)]);
  }
  return found;
}

/** Each column of pixels, with the least and the greatest value in it. So no peak is lost in a long drive. */
function extremes(values, x, joins = () => true) {
  const found = [];
  const [first, last] = view.rows;
  for (let row = first; row <= Math.min(last + 1, times.length - 1); row++) {
    const [value, left, latest] = [values[row], x(times[row]), found.at(-1)];
    if (value === null) continue;
    if (latest && Math.floor(left) === Math.floor(latest.left)) {
      Object.assign(latest, { row, low: Math.min(latest.low, value), high: Math.max(latest.high, value) });
    } else {
      const isJoined = latest?.row === row - 1 && !has(row - 1, "gap") && joins(row);
      found.push({ row, left, low: value, high: value, isJoined });
    }
  }
  return found;
}

/** Writes the road user on each bar that is long enough. */
function nameWarnings(pen, lane, x, top) {
  lane.bands.forEach(([kind], index) => {
    let free = x(view.from);
    for (const event of events.filter((each) => each.kind === kind)) {
      const [left, right] = [Math.max(x(event.time), free), x(Math.min(event.time + event.lasted + usualStep, view.to))];
      const name = `${event.user.label} ${event.user.id}`;
      const needed = pen.measure(name) + 6;
      if (right - left < needed) continue;
      const tone = kind === "advisory" ? "on-light" : "on-dark";
      pen.text(name, left + 4, top + ((index + 0.5) * lane.height) / lane.bands.length + 0.5, { tone, weight: 600, size: 10 });
      free = left + needed;
    }
  });
}

function drawLane(pen, lane, x, top) {
  const y = (value) => top + 2 + (lane.height - 4) * clamp((lane.range[1] - value) / (lane.range[1] - lane.range[0]), 0, 1);
  lane.bands?.forEach(([flag, tone, alpha, name], index) => {
    const height = lane.height / (lane.stacked ? lane.bands.length : 1);
    const from = top + (lane.stacked ? index * height : 0);
    const found = spans(flag, x);
    pen.boxes(found.map(([left, right]) => [left, from + 1, right, from + height - 1]), tone, alpha);
    const roomy = name && found.find(([left, right]) => right - Math.max(left, x(view.from)) > pen.measure(name));
    if (roomy) pen.text(name, Math.max(roomy[0], x(view.from)) + 4, from + height / 2, { tone: "ink", size: 10 });
  });
  if (lane.isNamed) nameWarnings(pen, lane, x, top);
  for (const { values, tone, alpha } of lane.areas ?? []) {
    const bars = extremes(values, x).filter(({ high }) => high);
    pen.boxes(bars.map(({ left, row, high }) => (
      [Math.floor(left), y(high), Math.max(Math.floor(x(rowEnd(row))), Math.floor(left) + 1), top + lane.height]
    )), tone, alpha);
  }
  if (lane.blank) return pen.text(lane.blank, x(view.from + view.span / 2), top + lane.height / 2, { align: "center", size: 12, halo: "well" });
  if ("rule" in lane) pen.lines([[[0, y(lane.rule)], [pen.width, y(lane.rule)]]], "unknown", { width: 1, dash: [3, 4] });
  for (const { values, tone, joins, dash } of lane.curves ?? []) {
    const runs = [];
    for (const { left, low, high, isJoined } of extremes(values, x, joins)) {
      if (!isJoined) runs.push([]);
      runs.at(-1).push([left, y(high)], [left, y(low)]);
    }
    pen.lines(runs, tone, { width: view.span / usualStep > pen.width ? 1 : 1.75, dash });
  }
}
