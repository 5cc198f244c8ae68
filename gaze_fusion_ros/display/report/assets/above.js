// The views from above: one moment around the vehicle, and the route.

const WARNED = ["alert", "advisory", "held"];
const SHORTEST_PATH_M = 2; // Less is the noise of a road user that stands.
const TRAIL_RANGE_M = 40;
const BEHIND_M = 25;
const DRIVEN_S = 4;
const ORIGIN = [0, 0, 0];

const placed = ([x, y, yaw], [forward, left]) => [
  x + forward * Math.cos(yaw) - left * Math.sin(yaw),
  y + forward * Math.sin(yaw) + left * Math.cos(yaw),
];
const footprint = (pose, back, front, width) => (
  [[back, -width / 2], [front, -width / 2], [front, width / 2], [back, width / 2], [back, -width / 2]]
    .map((corner) => placed(pose, corner))
);
const outlineOf = (user) => footprint([user.x, user.y, user.heading], -user.length / 2, user.length / 2, user.width);
const bounds = (points) => points.reduce(
  ([left, top, right, bottom], [x, y]) => [Math.min(left, x), Math.min(top, y), Math.max(right, x), Math.max(bottom, y)],
  [Infinity, Infinity, -Infinity, -Infinity],
);
const vehicleOutline = footprint(ORIGIN, -vehicle.rear_m, vehicle.front_m, vehicle.width_m);

/** Where the vehicle went on from a plan, each point after its seconds since, in that plan's axes. */
function driven({ time, pose }) {
  const way = [];
  for (let row = indexAt(times, time); pose && times[row] <= time + DRIVEN_S + usualStep / 2 && columns.x_m[row] !== null; row++) {
    if (times[row] >= time) way.push([times[row] - time, placed([0, 0, -pose[2]], [columns.x_m[row] - pose[0], columns.y_m[row] - pose[1]])]);
    if (has(row, "gap")) break;
  }
  return way;
}

/** Squares, so that a label holds for the whole of its line. */
function drawGrid(pen, at, scale) {
  const side = roundUp(pen.height / scale / 7);
  for (let left = -side * Math.floor(pen.width / 2 / scale / side); left * scale < pen.width / 2; left += side) {
    pen.lines([[[at([0, left])[0], 0], [at([0, left])[0], pen.height]]], "line", { width: 1 });
  }
  const first = -side * Math.floor((pen.height - 6 - at([0, 0])[1]) / scale / side);
  for (let ahead = first, y; (y = at([ahead, 0])[1]) > 6; ahead += side) {
    pen.lines([[[0, y], [pen.width, y]]], "line", { width: 1 });
    pen.text(`${ahead} m`, 5, y, { size: 10, halo: "well" });
  }
}

/** One moment, with the vehicle heading up. Given one of its road users, it is framed on that one. */
function drawPlan(pen, plan, subject) {
  const ahead = subject ? Math.max(1.2 * subject.x + 8, 22) : 64;
  const aside = subject ? Math.abs(subject.y) + 4 : 12;
  const behind = subject ? Math.max(subject.length / 2 - 1.1 * subject.x, 0) : data.sees_behind ? BEHIND_M : 0;
  const scale = Math.min((pen.height - 24) / (ahead + behind), pen.width / 2 / aside);
  const at = ([x, y]) => [pen.width / 2 - y * scale, pen.height - 10 - (x + behind + vehicle.rear_m) * scale];

  drawGrid(pen, at, scale);
  if (plan.gaze) {
    const [azimuth, sigma] = plan.gaze.map((degrees) => (degrees * Math.PI) / 180);
    const seat = [vehicle.front_m / 2, 0];
    const edge = (angle) => at(placed([...seat, angle], [(pen.height + pen.width) / scale, 0]));
    pen.shapes([[at(seat), edge(azimuth - sigma), edge(azimuth + sigma)]], "gaze", 0.16);
    pen.lines([[at(seat), edge(azimuth)]], "gaze", { width: 1, alpha: 0.8 });
  }
  const way = driven(plan);
  const eachSecond = way.filter(([since], step) => step && Math.floor(since + 0.01) > Math.floor(way[step - 1][0] + 0.01));
  pen.lines([way.map(([, point]) => at(point))], "ego", { width: vehicle.width_m * scale, alpha: 0.09 });
  pen.dots(eachSecond.map(([, point]) => at(point)), "ego", 3.5, 0.5);
  pen.shapes([vehicleOutline.map(at)], "ego");

  for (const user of [...plan.users].reverse()) drawUser(pen, user, at, subject && user !== subject ? 0.55 : 1);
  const taken = plan.users.map((user) => bounds(outlineOf(user).map(at)));
  for (const user of subject ? [subject] : plan.users) nameUser(pen, user, at, taken, user === subject || WARNED.includes(user.state));
}

/** Writes a name on whichever side is free. One that matters is written in any case. */
function nameUser(pen, user, at, taken, matters) {
  const [left, top, right, bottom] = bounds(outlineOf(user).map(at));
  const [name, y] = [`${user.label} ${user.id}`, (top + bottom) / 2];
  const width = pen.measure(name);
  const sides = [right + 5, left - 5 - width].map((x) => [x, y - 6, x + width, y + 6]);
  const within = (user.y > 0 ? sides.reverse() : sides).filter((box) => box[0] > 0 && box[2] < pen.width && box[1] > 0);
  const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];
  const box = within.find((side) => !taken.some((other) => overlap(side, other))) ?? (matters && within[0]);
  if (!box) return;
  taken.push(box);
  pen.text(name, (box[0] + box[2]) / 2, y, { tone: "ink", align: "center", halo: "well", weight: matters ? 700 : 400 });
}

function drawUser(pen, user, at, alpha) {
  const [endX, endY] = user.path.at(-1);
  if (Math.hypot(endX - user.x, endY - user.y) > SHORTEST_PATH_M) {
    pen.lines([[[user.x, user.y], ...user.path].map(at)], user.state, { alpha: 0.7 * alpha });
    pen.dots(user.path.map(at), user.state, 4.5, alpha);
  }
  const outline = outlineOf(user).map(at);
  pen.shapes([outline], user.state, alpha);
  pen.lines([outline], user.state, { width: user.length < 1.5 ? 4 : 1, alpha });
}

/** The vehicle's way through the part of the drive in view, as runs of points. */
function route() {
  const runs = [[]];
  for (let [row, last] = view.rows; row <= last; row++) {
    if (columns.x_m[row] !== null) runs.at(-1).push([columns.x_m[row], columns.y_m[row]]);
    if (runs.at(-1).length && (columns.x_m[row] === null || has(row, "gap"))) runs.push([]);
  }
  return runs;
}

/** Without ego motion, everything is drawn round a vehicle that stands. */
const poseOf = (plan) => (hasEgo ? plan.pose : ORIGIN);

/** Far positions are too rough for a trail, and would shrink the map. */
const isNear = (user) => Math.hypot(user.x, user.y) < TRAIL_RANGE_M || WARNED.includes(user.state);

/** Where the road users went, as runs of points for each state, and the last run of each. */
function trails() {
  const runs = { unknown: [], unnoticed: [], noticed: [], held: [], advisory: [], alert: [] };
  const latest = new Map();
  for (const plan of plans.slice(indexAt(planTimes, view.from), indexAt(planTimes, view.to) + 1).filter(poseOf)) {
    for (const { id, state, x, y } of plan.users.filter(isNear)) {
      let trail = latest.get(id);
      if (trail?.state !== state) {
        trail = { state, run: trail ? [trail.run.at(-1)] : [] };
        latest.set(id, trail);
        runs[state].push(trail.run);
      }
      trail.run.push(placed(poseOf(plan), [x, y]));
    }
  }
  return { runs, ends: [...latest.values()] };
}

/** Fits these points to the canvas, turned so that the way from one point to another runs from left to right. */
function fitted(pen, points, from, to) {
  const turn = [0, 0, -Math.atan2(to[1] - from[1], to[0] - from[0])];
  const [lowX, lowY, highX, highY] = bounds(points.map((point) => placed(turn, point)));
  const scale = Math.min((pen.width - 70) / Math.max(highX - lowX, 30), (pen.height - 60) / Math.max(highY - lowY, 10));
  const at = (point) => {
    const [x, y] = placed(turn, point);
    return [pen.width / 2 + (x - (lowX + highX) / 2) * scale, pen.height / 2 - (y - (lowY + highY) / 2) * scale];
  };
  return { at, scale };
}

function drawMap(pen) {
  const way = hasEgo ? route() : [[[0, 0]]];
  const { runs: others, ends } = trails();
  const own = way.flat();
  if (!own.length) return pen.text("There is no ego motion in this part of the drive", pen.width / 2, pen.height / 2, { align: "center", size: 13 });
  const { at, scale } = fitted(pen, [...own, ...Object.values(others).flat(2)], own[0], own.at(-1));
  const onCanvas = (runs) => runs.map((run) => run.map(at));

  pen.lines(onCanvas(way), "ego", { width: Math.max(vehicle.width_m * scale, 5), alpha: 0.09 });
  for (const [state, runs] of Object.entries(others)) pen.lines(onCanvas(runs), state, { width: 1.5, alpha: 0.75 });
  for (const { state, run } of ends.length < 200 ? ends : []) pen.dots([at(run.at(-1))], state, 5.5);
  pen.lines(onCanvas(way), "ego", { width: 2 });
  if (hasEgo) {
    pen.dots([at(own[0])], "ego", 8);
    for (const kind of [...WARNED].reverse()) {
      const inView = events.filter((event) => event.kind === kind && event.plan.pose && event.time >= view.from && event.time <= view.to);
      const size = inView.length > 20 ? 6 : 11;
      const points = inView.map((event) => at(event.plan.pose));
      pen.dots(points, "well", size + 3);
      pen.dots(points, kind, size);
    }
    const [start, end] = [at(own[0]), at(own.at(-1))];
    pen.text(clock(view.from, 0), start[0], start[1] + 15, { tone: "ink", align: "center", halo: "well" });
    if (end[0] - start[0] > 40) pen.text(clock(view.to, 0), end[0], end[1] + 15, { tone: "ink", align: "center", halo: "well" });
  } else {
    pen.shapes([vehicleOutline.map(at)], "ego");
  }
  const bar = roundUp(50 / scale);
  pen.lines([[[12, pen.height - 16], [12, pen.height - 12], [12 + bar * scale, pen.height - 12], [12 + bar * scale, pen.height - 16]]], "muted", { width: 1 });
  pen.text(bar < 1000 ? `${bar} m` : `${bar / 1000} km`, 18 + bar * scale, pen.height - 14);
}
