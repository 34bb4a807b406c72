// Plays back a recorded training run. The server sends all frames at once, so playback and seeking need no request.
const FRAME_MS = 110;
const PANEL_PIXELS = 360;
const [NEGATIVE_RGB, POSITIVE_RGB] = [[224, 138, 0], [102, 99, 224]];
const CURVE_STYLES = [["#3fa7dc", []], ["#14a085", []], ["#8d8d9b", [12, 8]]]; // [colour, dash pattern]

const decodeInt8Array = (base64) => Int8Array.from(atob(base64), (character) => character.charCodeAt(0));

function strokePath(context, colour, width, dashes, buildPath) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineCap: "round", lineJoin: "round" });
  context.setLineDash(dashes);
  context.beginPath();
  buildPath();
  context.stroke();
}

// Marching squares: in each cell of the `gridSize` × `gridSize` grid, connect the zero crossings of `scores`.
function traceBoundary(context, scores, gridSize) {
  const cellPixels = PANEL_PIXELS / (gridSize - 1);
  for (let row = 0; row < gridSize - 1; row++) {
    for (let column = 0; column < gridSize - 1; column++) {
      const corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(([x, y]) => [column + x, row + y, scores[(row + y) * gridSize + column + x]]);
      const crossings = corners.flatMap(([x, y, score], index) => {
        const [nextX, nextY, nextScore] = corners[(index + 1) % 4];
        const fraction = score / (score - nextScore);
        return score > 0 === nextScore > 0 ? [] : [[cellPixels * (x + fraction * (nextX - x)), cellPixels * (y + fraction * (nextY - y))]];
      });
      crossings.forEach((point, index) => (index % 2 ? context.lineTo(...point) : context.moveTo(...point)));
    }
  }
}

class Player {
  frame = 0;

  constructor(root) {
    this.root = root;
    this.outbox = new Outbox();
    this.playButton = createElement("button", { type: "button", class: "play", onclick: () => (this.timer ? this.pausePlayback() : this.startPlayback()) });
    this.slider = createElement("input", { type: "range", min: 0, "aria-label": "Training step" });
    this.slider.oninput = () => (this.pausePlayback(), this.showFrame(this.slider.valueAsNumber));
    this.stepLabel = createElement("span", { class: "step" });
    this.panels = createElement("div", { class: "panels" });
    this.chart = createElement("canvas", { width: 640, height: 400, role: "img" });
    this.legend = createElement("ul");
    const caption = "The heavy line is the network's boundary and the thin one the truth. Hollow points are hidden from training. Under each panel are the rows of Z that its model is made of.";
    const controls = createElement("div", { class: "transport" }, this.playButton, this.slider, this.stepLabel);
    const sidebar = createElement("div", {}, controls, createElement("strong", {}, "Wrong on fresh points"), this.chart, this.legend, createElement("p", {}, caption));
    root.append(createElement("div", { class: "player" }, this.panels, sidebar));
  }

  loadRun(data) {
    if (data.run === this.data?.run) return;
    Object.assign(this, { data, surfaces: decodeInt8Array(data.surfaces), trueSurfaces: decodeInt8Array(data.truth), lastFrame: data.steps.length - 1 });
    this.slider.max = this.lastFrame;
    this.heatMap = createElement("canvas", { width: data.grid_size, height: data.grid_size });
    const focusedIndex = [...this.panels.children].indexOf(this.root.activeElement);
    this.panels.replaceChildren(...data.panels.map((panel, domainIndex) => this.createPanel(panel, domainIndex)));
    this.panels.children[focusedIndex]?.focus();
    const curveSummaries = data.curves.map(({ name, texts }) => `${name}: from ${texts[0]} to ${texts.at(-1)}.`);
    this.chart.setAttribute("aria-label", `The error during training. ${curveSummaries.join(" ")}`);
    this.pausePlayback();
    this.showFrame(this.lastFrame);
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) this.startPlayback();
  }

  createPanel({ name, z }, domainIndex) {
    const isHeldOut = domainIndex === this.data.held_out_index;
    const terms = z.flatMap((row) => ["+", createElement("i", {}, row)]).slice(1);
    return createElement(
      "button",
      { type: "button", class: "panel", "aria-pressed": isHeldOut, onclick: () => this.outbox.sendAction({ held_out: domainIndex }) },
      createElement("span", { class: "head" }, createElement("b", {}, name), createElement("output", { "aria-live": "off" })),
      createElement("canvas", { width: PANEL_PIXELS, height: PANEL_PIXELS, role: "img", "aria-label": `The boundary ${isHeldOut ? "generated" : "learned"} for ${name}` }),
      createElement("span", { class: "z" }, "z =", ...(z.length ? terms : [" 0"])),
      isHeldOut ? createElement("em", {}, "held out") : "",
    );
  }

  startPlayback() {
    if (this.frame === this.lastFrame) this.showFrame(0);
    this.timer = setInterval(() => (this.frame < this.lastFrame && this.playButton.isConnected ? this.showFrame(this.frame + 1) : this.pausePlayback()), FRAME_MS);
    this.playButton.textContent = "Pause";
  }

  pausePlayback() {
    clearInterval(this.timer);
    this.timer = undefined;
    this.playButton.textContent = "Play";
  }

  showFrame(frame) {
    const { steps, errors, curves } = this.data;
    this.slider.value = this.frame = frame;
    this.slider.ariaValueText = this.stepLabel.textContent = `Step ${steps[frame]}`;
    const textColour = getComputedStyle(this.stepLabel).color;
    [...this.panels.children].forEach((panel, domainIndex) => {
      panel.querySelector("output").textContent = `${errors[frame][domainIndex]} wrong`;
      this.drawPanel(panel.querySelector("canvas").getContext("2d"), domainIndex, textColour);
    });
    this.drawChart(this.chart.getContext("2d"), textColour);
    const createLegendEntry = ({ name, texts }, curveIndex) => {
      const [colour, dashes] = CURVE_STYLES[curveIndex];
      const swatch = createElement("i", { style: `border-top: 3px ${dashes.length ? "dashed" : "solid"} ${colour}` });
      return createElement("li", {}, swatch, name, createElement("b", {}, texts[frame]));
    };
    this.legend.replaceChildren(...curves.map(createLegendEntry));
  }

  drawPanel(context, domainIndex, textColour) {
    const { grid_size: gridSize, max_score: maxScore, panels, held_out_index: heldOutIndex } = this.data;
    const getSurface = (surfaces, index) => surfaces.subarray(index * gridSize * gridSize, (index + 1) * gridSize * gridSize);
    const scores = getSurface(this.surfaces, this.frame * panels.length + domainIndex);
    const pixels = [...scores].flatMap((score) => [...(score > 0 ? POSITIVE_RGB : NEGATIVE_RGB), 70 * Math.tanh((Math.abs(score) * maxScore) / 254)]);
    this.heatMap.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(pixels), gridSize), 0, 0);
    context.clearRect(0, 0, PANEL_PIXELS, PANEL_PIXELS);
    context.drawImage(this.heatMap, 0.5, 0.5, gridSize - 1, gridSize - 1, 0, 0, PANEL_PIXELS, PANEL_PIXELS);
    panels[domainIndex].points.forEach(([pointX, pointY], row) => {
      const [x, y] = [(PANEL_PIXELS * (1 + pointX)) / 2, (PANEL_PIXELS * (1 - pointY)) / 2];
      const isPositive = panels[domainIndex].classes[row];
      context.fillStyle = `rgb(${isPositive ? POSITIVE_RGB : NEGATIVE_RGB})`;
      strokePath(context, context.fillStyle, 2.5, [], () => (isPositive ? context.arc(x, y, 5, 0, 7) : context.rect(x - 4, y - 4, 8, 8)));
      if (domainIndex !== heldOutIndex) context.fill();
    });
    strokePath(context, textColour, 1.2, [], () => traceBoundary(context, getSurface(this.trueSurfaces, domainIndex), gridSize));
    strokePath(context, textColour, 5, [], () => traceBoundary(context, scores, gridSize));
  }

  drawChart(context, textColour) {
    const { steps, curves } = this.data;
    const maxError = Math.ceil(5 * Math.max(0.5, ...curves.flatMap(({ values }) => values))) / 5;
    const toX = (frame) => 70 + (545 * frame) / this.lastFrame;
    const toY = (error) => 330 - (310 * error) / maxError;
    context.clearRect(0, 0, 640, 400);
    Object.assign(context, { fillStyle: textColour, font: `24px ${getComputedStyle(this.stepLabel).fontFamily}`, textBaseline: "middle", textAlign: "right" });
    for (let tick = 0; tick < maxError + 0.01; tick += 0.2) {
      strokePath(context, "#8d8d9b55", 1.5, [], () => (context.moveTo(toX(0), toY(tick)), context.lineTo(toX(this.lastFrame), toY(tick))));
      context.fillText(`${Math.round(100 * tick)}%`, 60, toY(tick));
    }
    context.textAlign = "center";
    [0, 0.25, 0.5, 0.75, 1].map((fraction) => Math.round(fraction * this.lastFrame)).forEach((frame) => context.fillText(steps[frame], toX(frame), 354));
    context.fillText("training step, early ones stretched", toX(this.lastFrame / 2), 385);
    curves.forEach(({ values }, curveIndex) => {
      const [colour, dashes] = CURVE_STYLES[curveIndex];
      const traceCurve = (endFrame) => values.slice(0, endFrame + 1).forEach((error, frame) => context.lineTo(toX(frame), toY(error)));
      strokePath(context, `${colour}40`, 3, dashes, () => traceCurve(this.lastFrame));
      strokePath(context, colour, 5, dashes, () => traceCurve(this.frame));
      strokePath(context, colour, 9, [], () => context.arc(toX(this.frame), toY(values[this.frame]), 4, 0, 7));
    });
  }
}

function renderComponent(component) {
  const player = (component.parentElement.player ??= new Player(component.parentElement));
  player.outbox.processAcknowledgement(component);
  player.loadRun(component.data);
}
