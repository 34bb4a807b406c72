// The network as an SVG diagram, from left to right: the x branch above, the z branch below, and the joint layers between.
const [WIDTH, HEIGHT, UNIT_WIDTH, ROW_HEIGHT] = [960, 432, 54, 22];
const BRANCH_CENTRE_Y = { x: 116, z: 320, "": 212 }; // "" is the joint branch, from the product layer on

function createSvgElement(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

const createText = (x, y, className, ...children) => createSvgElement("text", { x, y, class: className }, ...children);
const truncateText = (text, maxLength) => (text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text);
const getSignClass = (value) => (value < 0 ? "negative" : "positive");
const getMaxMagnitude = (values) => Math.max(...values.map(Math.abs), 1e-12);
const buildBezierPath = (start, end) => `M${start.x} ${start.y}C${(start.x + end.x) / 2} ${start.y} ${(start.x + end.x) / 2} ${end.y} ${end.x} ${end.y}`;
// `side` is -1 for the unit's left edge, 0 for its centre and 1 for its right edge.
const getUnitPosition = (column, unitIndex, side = 0) => ({ x: column.x + (side * UNIT_WIDTH) / 2, y: column.top + ROW_HEIGHT * (unitIndex + 0.5) });
// Splits `text` at the subscripts of U_D, U_C and U_B, and maps each subscript through `createSubscript`.
const formatSubscripts = (text, createSubscript) => text.split(/(?<=(?:^| )U)_([DCB])\b/).map((part, index) => (index % 2 ? createSubscript(part) : part));

// Sets `x`, `top` and `bottom` on each column.
function assignPositions(columns) {
  const getBranchColumns = (branch) => columns.filter((column) => column.branch === branch);
  const depth = Math.max(getBranchColumns("x").length, getBranchColumns("z").length) - 1;
  const [left, right] = [168, WIDTH - 92];
  const spacing = (right - left) / (depth + getBranchColumns("").length);
  for (const branch of ["x", "z", ""]) {
    getBranchColumns(branch).forEach((column, index, branchColumns) => {
      column.x = left + spacing * (branch ? (depth * index) / (branchColumns.length - 1) : depth + 1 + index);
      column.top = BRANCH_CENTRE_Y[branch] - (ROW_HEIGHT * column.units.length) / 2;
      column.bottom = 2 * BRANCH_CENTRE_Y[branch] - column.top;
    });
  }
}

// The label of a weight factor: its name, its shape and, if it is not learned, its constant value.
function createBadge(x, y, { name, shape, constant }) {
  const width = Math.max(46, 5.6 * shape.length + 10, constant ? 56 : 0);
  const symbol = formatSubscripts(name, (part) => createSvgElement("tspan", { dy: 3, "font-size": 10 }, part));
  const lines = constant ? ["constant", constant, shape] : [shape];
  const top = y - 12 - 6 * lines.length;
  return createSvgElement(
    "g",
    { class: constant ? "badge constant" : "badge" },
    createSvgElement("rect", { x: x - width / 2, y: top, width, height: 25 + 12 * lines.length, rx: 7 }),
    createText(x, top + 12, "symbol", ...symbol),
    ...lines.map((line, index) => createText(x, top + 28 + 12 * index, "size", line)),
  );
}

function createUnitNode({ x, y }, unit, maxMagnitude) {
  const rect = { x: x - UNIT_WIDTH / 2, y: y - 9.5, width: UNIT_WIDTH, height: 19, rx: 5 };
  const fill = { class: `tint ${getSignClass(unit.value)}`, "fill-opacity": (0.55 * Math.abs(unit.value)) / maxMagnitude };
  const layers = [createSvgElement("rect", { ...rect, class: "box" }), createSvgElement("rect", { ...rect, ...fill })];
  return createSvgElement("g", { class: "unit" }, ...layers, createText(x, y, unit.value ? "value" : "value off", unit.text));
}

// The example as an image, with a connector from each displayed pixel to its unit.
function createInputImage(column, greyLevels) {
  const [height, width] = [greyLevels.length, greyLevels[0].length];
  const canvas = createElement("canvas", { width, height });
  const pixels = Uint8ClampedArray.from(greyLevels.flat().flatMap((level) => [level, level, level, 255]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, width), 0, 0);
  const scale = 104 / Math.max(width, height);
  const [x, y] = [56 - (scale * width) / 2, BRANCH_CENTRE_Y.x - (scale * height) / 2];
  const connectors = column.units.flatMap(({ index: featureIndex }, unitIndex) => {
    const start = { x: x + scale * ((featureIndex % width) + 0.5), y: y + scale * (Math.floor(featureIndex / width) + 0.5) };
    const connector = [
      createSvgElement("path", { d: buildBezierPath(start, getUnitPosition(column, unitIndex, -1)), class: "lead" }),
      createSvgElement("circle", { cx: start.x, cy: start.y, r: 2, class: "pixel" }),
    ];
    return featureIndex < width * height ? connector : [];
  });
  return [createSvgElement("image", { href: canvas.toDataURL(), x, y, width: scale * width, height: scale * height }), ...connectors];
}

// Returns the group of one layer's units, and appends their incoming edges to `edgeGroup`.
function renderColumn(column, columnsById, data, edgeGroup) {
  const group = createSvgElement("g", { "data-stage": column.id });
  const maxActivation = getMaxMagnitude(column.units.map((unit) => unit.value));
  const maxWeight = getMaxMagnitude(column.units.flatMap((unit) => unit.edges.map((edge) => edge[2])));
  const hasImage = column.id === "features" && data.image;
  column.units.forEach((unit, unitIndex) => {
    const position = getUnitPosition(column, unitIndex);
    const incomingEdges = unit.edges.map(([sourceId, sourceIndex, weight]) => {
      const style = weight === null ? { class: "wire" } : { class: `wire ${getSignClass(weight)}`, "stroke-width": 0.3 + (2.4 * Math.abs(weight)) / maxWeight };
      const path = buildBezierPath(getUnitPosition(columnsById[sourceId], sourceIndex, 1), getUnitPosition(column, unitIndex, -1));
      return edgeGroup.appendChild(createSvgElement("path", { d: path, ...style }));
    });
    const node = group.appendChild(createUnitNode(position, unit, maxActivation));
    const terms = unit.edges.map(([sourceId, sourceIndex, weight]) => columnsById[sourceId].units[sourceIndex].text + (weight === null ? "" : ` × ${weight.toPrecision(2)}`));
    const inputsText = column.id === "products" ? ` = ${terms.join(" × ")}` : terms.length ? `\nThe wires drawn bring:\n${terms.join("\n")}` : "";
    node.append(createSvgElement("title", {}, `${unit.name || column.title}: ${unit.text}${inputsText}`));
    const setHighlight = (isHighlighted) => [edgeGroup, ...incomingEdges].forEach((element) => element.classList.toggle("lit", isHighlighted));
    [node.onpointerenter, node.onpointerleave] = [() => setHighlight(true), () => setHighlight(false)];
    if (column.id === "scores") {
      node.classList.toggle("winner", unitIndex === data.output_index);
      node.append(createText(position.x + UNIT_WIDTH / 2 + 6, position.y, "name after", truncateText(unit.name, 9)));
    } else if (unit.name && !hasImage) node.append(createText(position.x - UNIT_WIDTH / 2 - 6, position.y, "name", truncateText(unit.name, 22)));
  });
  const countText = column.units.length < column.size ? `${column.units.length} of ${column.size.toLocaleString("en")}` : column.size;
  group.append(createText(column.x, column.top - 26, "title", column.title), createText(column.x, column.top - 9, "size", `${countText} value${column.size === 1 ? "" : "s"}`));
  if (column.factor) group.append(createBadge((columnsById[column.source].x + column.x) / 2, BRANCH_CENTRE_Y[column.branch], column.factor));
  if (column.constant) group.append(createBadge(column.x, column.top - 74, column.constant));
  if (hasImage) group.prepend(...createInputImage(column, data.image));
  return group;
}

// The intercept's path from z along the bottom edge to the highest score, and the prediction below the scores.
function renderOutput({ descriptor, scores }, data) {
  const [x, y, cornerX] = [scores.x - 128, HEIGHT - 14, scores.x - 38];
  const topScore = getUnitPosition(scores, data.output_index, -1);
  const cardTop = Math.max(scores.bottom + 30, 270);
  const interceptPath = `M${descriptor.x} ${descriptor.bottom}V${y}H${cornerX}V${topScore.y + 20}Q${cornerX} ${topScore.y} ${topScore.x} ${topScore.y}`;
  return createSvgElement(
    "g",
    { "data-stage": "scores" },
    createSvgElement("path", { d: interceptPath, class: "route" }),
    createUnitNode({ x, y }, data.intercept, getMaxMagnitude([data.intercept.value, ...scores.units.map((unit) => unit.value)])),
    createText(x - UNIT_WIDTH / 2 - 8, y - 11, "name", "intercept, also generated from z"),
    createSvgElement("path", { d: `M${scores.x} ${scores.bottom}V${cardTop}m-5 -7l5 7l5 -7`, class: "route" }),
    createSvgElement("rect", { x: scores.x - 30, y: cardTop, width: 122, height: data.unit ? 76 : 62, rx: 10, class: "card" }),
    createText(scores.x + 31, cardTop + 15, "on-card", "Prediction"),
    createText(scores.x + 31, cardTop + 39, `on-card ${data.prediction.length > 8 ? "" : "answer"}`, truncateText(data.prediction, 18)),
    createText(scores.x + 31, cardTop + 62, "on-card", truncateText(data.unit, 18)),
  );
}

function renderComponent({ parentElement: root, data }) {
  const columns = structuredClone(data.columns);
  assignPositions(columns);
  const columnsById = Object.fromEntries(columns.map((column) => [column.id, column]));
  const edgeGroup = createSvgElement("g", { class: "wires" });
  const groups = [renderOutput(columnsById, data), ...columns.map((column) => renderColumn(column, columnsById, data, edgeGroup))];
  const label = `The network. ${data.label} The numbered steps that follow describe it.`;
  const figure = createSvgElement("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label }, edgeGroup, ...groups);
  const steps = columns.map(({ id, description }) => {
    const dimOtherStages = (isDimmed) => groups.forEach((group) => group.classList.toggle("dim", isDimmed && group.dataset.stage !== id));
    const children = formatSubscripts(description, (part) => createElement("sub", {}, part));
    return createElement("li", { onpointerenter: () => dimOtherStages(true), onpointerleave: () => dimOtherStages(false) }, ...children);
  });
  const legend = "Indigo is positive and orange negative; thicker wires weigh more. Each column shows the values that move this score most. Point at one to see where it comes from. Dashed parts are constant, not learned.";
  root.container ??= root.appendChild(createElement("div"));
  root.container.replaceChildren(
    createElement("div", { class: "figure", tabindex: 0, role: "group", "aria-label": "Diagram" }, figure),
    createElement("p", {}, legend),
    createElement("ol", {}, ...steps, createElement("li", {}, data.prediction_rule)),
  );
}
