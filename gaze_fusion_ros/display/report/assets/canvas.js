// Drawing that the timeline and the views from above share.

const pageStyle = getComputedStyle(document.body);
const colour = (name) => pageStyle.getPropertyValue(`--${name}`);
const darkMode = matchMedia("(prefers-color-scheme: dark)");
const printing = matchMedia("print");
/** Paper is sharper than a screen. */
const sharpness = () => (printing.matches ? 3 : devicePixelRatio);

/** Draws in CSS pixels, and is as sharp as the screen or the paper. Making one clears the canvas. */
class Pen {
  constructor(canvas) {
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = Math.round(this.width * sharpness());
    canvas.height = Math.round(this.height * sharpness());
    this.context = canvas.getContext("2d");
    this.context.scale(sharpness(), sharpness());
    Object.assign(this.context, { lineJoin: "round", lineCap: "round", textBaseline: "middle" });
  }

  /** Each run is a list of points. A run of one is a dot. */
  lines(runs, tone, { width = 1.5, alpha = 1, dash = [] } = {}) {
    Object.assign(this.context, { strokeStyle: colour(tone), lineWidth: width, globalAlpha: alpha });
    this.context.setLineDash(dash);
    this.#trace(runs);
    this.context.stroke();
  }

  shapes(outlines, tone, alpha = 1) {
    Object.assign(this.context, { fillStyle: colour(tone), globalAlpha: alpha });
    this.#trace(outlines);
    this.context.fill();
  }

  /** Each box is left, top, right and bottom. */
  boxes(boxes, tone, alpha = 1) {
    Object.assign(this.context, { fillStyle: colour(tone), globalAlpha: alpha });
    for (const [left, top, right, bottom] of boxes) this.context.fillRect(left, top, right - left, bottom - top);
  }

  dots(points, tone, size, alpha = 1) {
    this.lines(points.map((point) => [point]), tone, { width: size, alpha });
  }

  text(text, x, y, { tone = "muted", align = "left", weight = 400, size = 11, halo = null } = {}) {
    const font = `${weight} ${size}px ${pageStyle.fontFamily}`;
    Object.assign(this.context, { font, textAlign: align, fillStyle: colour(tone), globalAlpha: 1 });
    if (halo) {
      Object.assign(this.context, { strokeStyle: colour(halo), lineWidth: 3 });
      this.context.setLineDash([]);
      this.context.strokeText(text, x, y);
    }
    this.context.fillText(text, x, y);
  }

  /** The width of a text in bold, at the usual size. */
  measure(text) {
    this.context.font = `700 11px ${pageStyle.fontFamily}`;
    return this.context.measureText(text).width;
  }

  clipped(left, top, width, height, draw) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(left, top, width, height);
    this.context.clip();
    draw();
    this.context.restore();
  }

  #trace(runs) {
    this.context.beginPath();
    for (const run of runs.filter((points) => points.length)) {
      this.context.moveTo(run[0][0] - 0.01, run[0][1]); // Browsers drop a line of no length.
      for (const [x, y] of run) this.context.lineTo(x, y);
    }
  }
}

/** Draws at most once a screen frame: when the canvas's size or colours change, and on these events of the view. */
function keepDrawn(canvas, draw, ...changes) {
  let isDue = false;
  const drawNow = () => {
    isDue = false;
    if (canvas.clientWidth) draw(new Pen(canvas));
    else canvas.width = 0; // A hidden canvas gives its memory back.
  };
  const redraw = () => {
    if (!isDue) requestAnimationFrame(drawNow);
    isDue = true;
  };
  new ResizeObserver(redraw).observe(canvas);
  darkMode.addEventListener("change", redraw);
  printing.addEventListener("change", drawNow); // The page is printed before the next screen frame.
  for (const change of changes) view.addEventListener(change, redraw);
  return redraw;
}

/** The least of 1, 2 and 5 times a power of ten that is not below this. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= value);
}
