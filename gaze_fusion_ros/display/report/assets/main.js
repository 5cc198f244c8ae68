// Joins the parts to the page.

const eventList = new EventList();
new Timeline(byId("lanes"), (...where) => eventList.reveal(...where));
const planAtCursor = () => plans[indexAt(planTimes, view.cursor)];
keepDrawn(byId("above"), (pen) => drawPlan(pen, planAtCursor()), "cursor");
keepDrawn(byId("map"), drawMap, "range");

view.addEventListener("cursor", () => (byId("moment").value = `at ${clock(planAtCursor().time)}`));
view.addEventListener("range", () => {
  byId("range").value = `${clock(view.from)} to ${clock(Math.min(view.to, times.at(-1)))}`;
  byId("zoom-out").disabled = byId("zoom-all").disabled = view.isWhole;
  byId("zoom-in").disabled = view.span <= view.shortest + 1e-6;
});
byId("zoom-in").onclick = () => view.zoom(0.5);
byId("zoom-out").onclick = () => view.zoom(2);
byId("zoom-all").onclick = () => view.show(startTime, wholeSpan);

for (const button of document.querySelectorAll(".picture")) {
  button.onclick = () => {
    byId("enlarged").replaceChildren(button.querySelector("img").cloneNode());
    byId("enlarged").showModal();
  };
}
byId("enlarged").onclick = () => byId("enlarged").close();

// The page opens on the drive's most telling moment.
const [firstEvent] = [...WARNED, "passed"].flatMap((kind) => events.find((event) => event.kind === kind) ?? []);
view.point(firstEvent?.time ?? times[columns.users.indexOf(mostUsers)] ?? 0);
const trail = new Trail();
