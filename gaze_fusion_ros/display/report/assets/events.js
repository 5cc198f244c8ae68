// The list of events, which follows the timeline's zoom and the filters.

const PAGE_LENGTH = 10;

class EventList {
  #cards = [...document.querySelectorAll(".event")];
  #filters = new Map([...document.querySelectorAll("#filters button")].map((button) => [button.dataset.kind, button]));
  #drawn = new Set();
  #length = PAGE_LENGTH;

  constructor() {
    for (const button of this.#filters.values()) {
      button.onclick = () => {
        button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
        this.#update();
      };
    }
    this.#cards.forEach((card, index) => (card.querySelector(".link").onclick = () => locate(events[index])));
    for (const button of document.querySelectorAll(".highlights button")) {
      button.onclick = () => this.#goTo(events[button.dataset.event]);
    }
    byId("more").onclick = () => this.#update(this.#length + 5 * PAGE_LENGTH);
    view.addEventListener("range", () => this.#update());
    this.#update();
  }

  /** Goes to the event of this kind that is nearest to a time, if one is within reach. */
  reveal(time, reach, kind) {
    const distance = (event) => Math.max(event.time - time, time - event.time - event.lasted, 0);
    const [event] = events.filter((each) => each.kind === kind && distance(each) <= reach).sort((a, b) => distance(a) - distance(b));
    if (event) this.#goTo(event);
  }

  #goTo(event) {
    const card = this.#cards[events.indexOf(event)];
    trail.leave();
    this.#filters.get(event.kind).setAttribute("aria-pressed", true);
    this.#update();
    if (card.hidden) frame(event);
    if (card.hidden) this.#update(events.length);
    card.focus({ preventScroll: true });
    card.scrollIntoView();
  }

  #update(length = PAGE_LENGTH) {
    this.#length = length;
    let [matches, inRange] = [0, 0];
    events.forEach((event, index) => {
      const isInRange = event.time <= view.to && event.time + event.lasted >= view.from;
      const isMatch = isInRange && this.#filters.get(event.kind).getAttribute("aria-pressed") === "true";
      inRange += isInRange;
      const card = this.#cards[index];
      card.hidden = !(isMatch && ++matches <= length);
      if (!card.hidden && !this.#drawn.has(card)) {
        this.#drawn.add(card);
        keepDrawn(card.querySelector("canvas"), (pen) => drawPlan(pen, event.plan, event.user));
      }
    });
    const shown = Math.min(matches, length);
    const off = [...this.#filters.values()].filter((button) => button.getAttribute("aria-pressed") !== "true");
    const causes = [
      [inRange - matches, `filtered out (${off.map((button) => button.dataset.title).join(", ")})`],
      [events.length - inRange, `outside ${clock(view.from)} to ${clock(view.to)}`],
      [matches - shown, "behind “Show more”"],
    ].filter(([count]) => count).map((cause) => cause.join(" "));
    byId("listed").value = `Showing ${shown} of ${events.length} ${events.length > 1 ? "entries" : "entry"}: ${causes.join(", ")}.`;
    byId("listed").hidden = !causes.length;
    byId("more").hidden = matches <= length;
  }
}

/** Zooms the timeline to an event and what led up to it. */
function frame(event) {
  view.show(event.time - data.lead_s, data.lead_s + event.lasted + 6);
  view.point(event.time);
}

/** Goes back to the timeline. A zoom that the reader has chosen stays. */
function locate(event) {
  trail.leave();
  if (view.isWhole) frame(event);
  else if (event.time < view.from || event.time > view.to) view.show(event.time - view.span / 2, view.span);
  view.point(event.time);
  byId("lanes").focus({ preventScroll: true });
  byId("timeline").scrollIntoView();
}
