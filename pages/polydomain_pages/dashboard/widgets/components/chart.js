// A Plotly chart that stays mounted between script runs. `mount_chart` prepends the definition of `plotlyLoaded`.
const MAX_PHONE_WIDTH = 700;
const TRACE_REDRAW = { mode: "immediate", transition: { duration: 0 }, frame: { duration: 0, redraw: false } };

// Returns the attributes of `trace` whose values can change without effect on the axes, the legend or the colour bar.
function getValueAttributes(trace, layout) {
  if (trace.type === "heatmap" && "zmax" in trace) return ["z"];
  return trace.type === "scatter" && !trace.xaxis && layout.xaxis?.range ? ["x", "text"] : [];
}

// Splits a figure into each trace's value attributes, and a string of all else, in which those have only their shape.
function splitFigure({ data, layout }, config) {
  const mapValues = (trace, convert) =>
    Object.fromEntries(getValueAttributes(trace, layout).filter((name) => name in trace).map((name) => [name, convert(trace[name])]));
  const getShape = (array) => array.shape ?? array.bdata?.length ?? [array.length, Array.isArray(array[0]) && array[0].length];
  const structure = JSON.stringify([data.map((trace) => ({ ...trace, ...mapValues(trace, getShape) })), layout, config]);
  return { structure, values: data.map((trace) => mapValues(trace, (array) => array)) };
}

// Returns the Plotly template for the Streamlit theme in `style`, a computed style.
function createTemplate(style) {
  const [textColour, backgroundColour, borderColour, family] = ["text-color", "background-color", "border-color", "font"].map((name) =>
    style.getPropertyValue(`--st-${name}`).trim(),
  );
  const [labelColour, gridColour] = ["b8", "1f"].map((alpha) => textColour + alpha); // the theme's colours are #rrggbb
  const axis = { gridcolor: gridColour, zerolinecolor: gridColour, tickcolor: gridColour, title: { font: { size: 14 } } };
  return {
    layout: {
      font: { color: labelColour, family, size: 12 },
      paper_bgcolor: backgroundColour,
      plot_bgcolor: backgroundColour,
      margin: { pad: 8 },
      xaxis: { ...axis, showgrid: false, zeroline: false },
      yaxis: axis,
      legend: { valign: "top", font: { color: textColour } },
      hoverlabel: { bgcolor: backgroundColour, bordercolor: borderColour, font: { color: textColour, family, size: 12 } },
    },
  };
}

// Returns the width at which the labels of the x-axis do not overlap. On a phone, a wider chart scrolls sideways.
function getMinimumWidth({ xaxis, margin }) {
  if (window.innerWidth > MAX_PHONE_WIDTH || !xaxis?.ticktext) return 0;
  const lineLengths = xaxis.ticktext.flatMap((text) => text.split("<br>").map((line) => line.length));
  const labelWidth = xaxis.tickangle ? 20 : 7 * Math.max(...lineLengths);
  return margin.l + margin.r + labelWidth * xaxis.ticktext.length;
}

class Chart {
  constructor(root) {
    this.frame = root.appendChild(Object.assign(document.createElement("div"), { className: "pd-chart", role: "figure", ariaBusy: true }));
    this.frame.style.cssText = "height:100%;contain:strict"; // a redraw then causes no layout of the page
    this.plot = this.frame.appendChild(document.createElement("div"));
    this.resizeObserver = new ResizeObserver(([{ contentRect }]) => {
      this.size = { width: Math.floor(contentRect.width), height: Math.floor(contentRect.height) };
      this.requestDraw();
    });
    this.resizeObserver.observe(this.frame);
    this.abortController = new AbortController();
    addEventListener("chartpreview", ({ detail }) => this.receivePreview(detail), { signal: this.abortController.signal });
  }

  // Takes this chart's figure, if it is among those of a preview (see chart_preview.py).
  receivePreview({ revision, figures }) {
    if (!Object.hasOwn(figures, this.data.alt_text)) return;
    this.data = { ...this.data, revision, figure: figures[this.data.alt_text] };
    this.requestDraw();
  }

  receiveData(data) {
    if (data.revision < this.data?.revision) return;
    this.data = data;
    this.frame.ariaLabel = data.alt_text;
    this.template = createTemplate(getComputedStyle(this.frame));
    this.requestDraw();
  }

  // Draws run in sequence, and each takes the latest data.
  requestDraw() {
    this.frame.ariaBusy = true;
    const drawFigure = () => this.drawFigure();
    this.lastDraw = (this.lastDraw ?? plotlyLoaded).then(drawFigure, drawFigure);
  }

  async drawFigure() {
    if (!this.size || !this.frame.isConnected) return;
    const { figure, config, height } = this.data;
    const size = { width: this.size.width, height: height === "stretch" ? this.size.height : height };
    const renderedState = figure + JSON.stringify([config, size, this.template]);
    if (size.width && size.height && renderedState !== this.renderedState) {
      const { data, layout } = JSON.parse(figure);
      Object.assign(layout, size, { template: this.template });
      layout.width = Math.max(size.width, getMinimumWidth(layout));
      this.frame.style.overflow = layout.width > size.width ? "auto hidden" : "";
      const { structure, values } = splitFigure({ data, layout }, config);
      const hasSameStructure = structure === this.renderedStructure;
      Object.assign(this, { renderedState, renderedStructure: structure });
      await (hasSameStructure ? this.redrawTraces(values) : Plotly.react(this.plot, data, layout, config));
    }
    this.frame.ariaBusy = false;
  }

  // Most of the cost of `react` is in the axes, which `animate` leaves as they are. It recalculates every trace but
  // draws only those of an animatable type, so a heat map's subplot is drawn here.
  redrawTraces(values) {
    const { plot } = this;
    if (values.some((attributes) => "z" in attributes)) plot.once("plotly_transitioning", () => plot._fullLayout._basePlotModules[0].plot(plot));
    return Plotly.animate(plot, { data: values }, TRACE_REDRAW);
  }

  removeChart() {
    this.resizeObserver.disconnect();
    this.abortController.abort();
    this.lastDraw.then(() => Plotly.purge(this.plot));
  }
}

function renderComponent({ parentElement: root, data }) {
  root.chart ??= new Chart(root);
  root.chart.receiveData(data);
  return () => root.chart.removeChart();
}
