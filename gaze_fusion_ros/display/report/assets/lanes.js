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
const sameUser = (row) => columns.urgent_id[row] === columns.urgent_id[row - 1];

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
    range: [0, 5],
    labels: ["0", "5 s"],
    rule: data.advisory_ttc_s,
    curves: [{ values: columns.ttc_s, tone: "ink", joins: sameUser }],
    blank: !isKnown(columns.ttc_s) && "No collision was predicted",
    read: (row) => worded(columns.ttc_s[row], (ttc) => `${ttc.toFixed(1)} s, no. ${columns.urgent_id[row]}`),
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
    read: (row) => worded(columns.awareness[row], (value) => `${Math.round(100 * value)}%, no. ${columns.urgent_id[row]}`),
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
    height: 30,
    stacked: true,
    bands: [["no_gaze", "gaze", 0.5], ["no_ego", "unknown"], ["gap", "ink", 0.7], ["no_camera", "alert", 0.7]],
    read: (row) => Object.entries({ no_gaze: "gaze", no_ego: "ego", gap: "camera", no_camera: "camera's view" })
      .filter(([flag]) => has(row, flag)).map(([, name]) => name).join(", ") || "none",
  },
].filter(Boolean);
