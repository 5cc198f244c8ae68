// What each lane of the timeline shows. A lane has bands of flags, or curves, or areas.

const greatest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value ?? 0)), 0);
const isKnown = (values) => values.some((value) => value !== null);
const worded = (value, words) => (value === null ? "–" : words(value));
const firstOf = (row, names, otherwise) => Object.entries(names).find(([flag]) => has(row, flag))?.[1] ?? otherwise;

const hasGaze = times.some((_, row) => !has(row, "no_gaze"));
const hasEgo = isKnown(columns.speed_kmh);
const widestGaze = clamp(10 * Math.ceil(greatest(columns.azimuth_deg) / 10), 20, 90);
const topSpeed = 10 * Math.ceil(greatest(columns.speed_kmh) / 10 + 0.1);
const mostUsers = Math.max(greatest(columns.users), 1);
const sameUser = (row) => columns.followed_id[row] === columns.followed_id[row - 1];
/** Words a value of the road user whom the lanes follow, and names that one. */
const ofFollowed = (row, words) => (
  columns.followed_id[row] ? `${data.labels[columns.followed_label[row]]} ${columns.followed_id[row]}: ${words}` : "no conflict"
);

/** Until a collision is predicted, the gap over the closing speed tells how the approach goes. */
const gapTimes = columns.ttc_s.map((ttc, row) => {
  const [gap, closing] = [columns.near_end_m[row] - vehicle.front_m, columns.closing_mps[row]];
  return ttc === null && gap > 0 && closing > 0 ? gap / closing : null;
});

function readTimeToCollision(row) {
  if (columns.ttc_s[row] !== null) return `${columns.ttc_s[row].toFixed(1)} s`;
  if (gapTimes[row] !== null) return gapTimes[row] < 60 ? `gap ${gapTimes[row].toFixed(1)} s` : "not closing";
  return columns.near_end_m[row] > vehicle.front_m ? "not closing" : "not ahead";
}

const missingInputs = [
  ["no_image", "unnoticed", "images"],
  ["no_gaze", "gaze", "gaze"],
  ["no_ego", "unknown", "ego motion"],
  ["gap", "passed", "frames"],
  ["no_camera", "alert", "clear view"],
  ["no_source", "advisory", "list or further camera"],
].filter(([flag]) => times.some((_, row) => has(row, flag)));

const lanes = [
  {
    title: "Warnings",
    height: 48,
    isNamed: true,
    stacked: true,
    bands: [["alert", "alert"], ["advisory", "advisory"], ["held", "held"]],
    read: (row) => firstOf(row, { alert: "alert", advisory: "advisory", held: "held back" }, "none"),
  },
  {
    title: "Time to collision",
    height: hasGaze ? 70 : 150,
    range: [0, data.lead_s],
    labels: ["0", `${data.lead_s} s`],
    rule: data.advisory_ttc_s,
    curves: [
      { values: gapTimes.map((time) => (time > data.lead_s ? null : time)), tone: "passed", joins: sameUser, dash: [1, 4] },
      { values: columns.ttc_s, tone: "ink", joins: sameUser },
    ],
    blank: !isKnown(columns.ttc_s) && "No collision was predicted",
    read: (row) => ofFollowed(row, readTimeToCollision(row)),
  },
  hasGaze && isKnown(columns.ttc_s) && {
    title: "Awareness",
    height: 48,
    range: [0, 1],
    labels: ["0", "100%"],
    rule: data.aware,
    curves: [
      { values: columns.awareness, tone: "unnoticed", joins: sameUser },
      { values: columns.awareness.map((value) => (value >= data.aware ? value : null)), tone: "noticed", joins: sameUser },
    ],
    read: (row) => ofFollowed(row, columns.awareness[row] === null ? "no gaze" : `${Math.round(100 * columns.awareness[row])}%`),
  },
  hasGaze && {
    title: "Gaze",
    height: 62,
    range: [-widestGaze, widestGaze],
    labels: ["right", "left"],
    rule: 0,
    curves: [{ values: columns.azimuth_deg, tone: "gaze" }],
    read: (row) => worded(columns.azimuth_deg[row], (azimuth) => {
      const elevation = columns.elevation_deg[row];
      const angle = (value, above, below) => `${Math.abs(value).toFixed(0)}° ${value > 0 ? above : below}`;
      return `${angle(azimuth, "left", "right")}, ${angle(elevation, "up", "down")}`;
    }),
  },
  hasGaze && {
    title: "Eyes off road",
    height: 26,
    bands: [["off_road", "off-road", 0.45], ["distracted", "off-road"]],
    read: (row) => firstOf(row, { distracted: "distracted", off_road: "off the road", on_road: "on the road" }, "unknown"),
  },
  {
    title: "Road users",
    height: hasGaze ? 42 : 80,
    range: [0, mostUsers],
    labels: ["0", mostUsers],
    areas: [{ values: columns.users, tone: "unknown", alpha: 0.4 }, { values: columns.noticed, tone: "noticed", alpha: 0.7 }],
    read: (row) => `${columns.users[row]}${has(row, "no_gaze") ? "" : `, ${columns.noticed[row]} noticed`}`,
  },
  hasEgo && {
    title: "Own speed",
    height: 38,
    range: [0, topSpeed],
    labels: ["0", topSpeed],
    curves: [{ values: columns.speed_kmh.map((speed) => speed && Math.abs(speed)), tone: "muted" }],
    read: (row) => worded(columns.speed_kmh[row], (speed) => `${Math.round(speed)} km/h`),
  },
  {
    title: "Missing input",
    height: Math.max(30, 15 * missingInputs.length),
    stacked: true,
    bands: missingInputs.map(([flag, tone, name]) => [flag, tone, 0.45, `no ${name}`]),
    read: (row) => missingInputs.filter(([flag]) => has(row, flag)).map(([, , name]) => name).join(", ") || "none",
  },
].filter(Boolean);
