// The editor of Z. It renders only the cells in the viewport, so its cost does not grow with the number of domains.
const HINT = "Click or Space toggles · drag or Shift+↑↓ adjusts · type or paste any number · arrows move";
const NAME_COLUMN = -1; // the column index of the row names
const LEVEL_HEIGHT = 22; // pixels per header line

// Accepts a comma or a point as the decimal separator. Returns NaN for other text, and for magnitudes of 1e15 or more.
function parseNumber(text) {
  const normalised = text.trim().replace(",", ".").replace("−", "-");
  const value = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(normalised) ? Number(normalised) : NaN;
  return Math.abs(value) < 1e15 ? value : NaN;
}

// The delimiter is the first of tab, semicolon, space and comma that occurs. A single comma is a decimal separator.
function parseTable(text) {
  const lines = text.replace(/[\r\n]+$/, "").split(/\r\n|\r|\n/);
  if (/[\t;]/.test(text)) return lines.map((line) => line.split(text.includes("\t") ? "\t" : ";"));
  if (lines.some((line) => line.trim().includes(" "))) return lines.map((line) => line.trim().split(/,? +/));
  return lines.map((line) => (/,.*,|\..*,|,.*\./.test(text.split(/\r|\n/)[0]) ? line.split(",") : [line]));
}

function formatNumber(value) {
  return String(Number(value.toPrecision(Math.abs(value) < 1 ? 2 : 3))).replace("-", "−");
}

class Grid {
  outbox = new Outbox();
  activeRow = 0;
  activeColumn = 0;

  constructor(root) {
    this.host = root.host;
    const createButton = (text, title, onclick) => createElement("button", { type: "button", title, onclick }, text);
    this.presetSelect = createElement("select", { "aria-label": "Load a preset", onchange: () => this.loadPreset() });
    this.undoButton = createButton("Undo", "Undo (Ctrl+Z)", () => this.outbox.sendAction({ kind: "undo" }));
    this.redoButton = createButton("Redo", "Redo (Ctrl+Shift+Z)", () => this.outbox.sendAction({ kind: "redo" }));
    const addButton = createButton("Add row", "Add a row to Z (Insert)", () => this.addRow());
    this.resetButton = createButton("Reset", "Back to the opening Z and model", () => this.outbox.sendAction({ kind: "reset" }));
    this.content = createElement("div", { class: "sheet", role: "presentation" });
    this.viewport = createElement("div", { class: "grid", role: "grid", tabindex: 0, "aria-label": "Descriptor matrix Z" }, this.content);
    this.statusLine = createElement("p", { class: "hint", role: "status" }, HINT);
    this.hints = new CellHints(this);
    const tools = [this.presetSelect, this.hints.button, addButton, this.undoButton, this.redoButton, this.resetButton];
    root.append(createElement("div", { class: "tools" }, ...tools), this.hints.legend, this.viewport, this.statusLine);

    this.viewport.onscroll = () => this.renderCells();
    this.viewport.onkeydown = (event) => this.handleKeyDown(event);
    this.viewport.onkeyup = (event) => event.key === "Shift" && !this.pointerInput.press && this.gesture?.finishGesture(true);
    this.viewport.onblur = () => this.gesture?.finishGesture(true);
    this.pointerInput = new PointerInput(this);
    this.resizeObserver = new ResizeObserver(() => this.renderCells());
    this.resizeObserver.observe(this.viewport);
    this.abortController = new AbortController();
    for (const [eventType, handler] of [["paste", this.handlePaste], ["copy", this.handleCopy]]) {
      const listener = (event) => this.viewport.matches(":focus") && (event.preventDefault(), handler.call(this, event.clipboardData));
      document.addEventListener(eventType, listener, { signal: this.abortController.signal });
    }
  }

  removeListeners() {
    this.resizeObserver.disconnect();
    this.abortController.abort();
    this.hints.closeStream();
  }

  receiveData(component) {
    if (!this.outbox.processAcknowledgement(component)) return;
    if (this.gesture) return this.gesture.sendPreview();
    const { data } = component;
    if (JSON.stringify(data.presets) !== JSON.stringify(this.data?.presets)) {
      this.presetSelect.replaceChildren(
        createElement("option", { value: "", disabled: "" }, "Edited Z"),
        ...Object.entries(data.presets).map(([value, name]) => createElement("option", { value }, name)),
      );
    }
    this.data = data;
    this.rowNames = [...data.rows];
    this.values = data.values.map((row) => [...row]);
    this.presetSelect.value = data.preset;
    this.presetSelect.hidden = this.resetButton.hidden = !Object.keys(data.presets).length;
    this.undoButton.disabled = !data.can_undo;
    this.redoButton.disabled = !data.can_redo;
    this.hints.button.hidden = !data.hints_path;
    this.hints.setPath(data.hints_path);
    this.renderCells();
  }

  loadPreset() {
    this.outbox.sendAction({ kind: "preset", name: this.presetSelect.value });
  }

  // `kind` is "matrix" for an edit, or "preview" for an intermediate value of a gesture.
  sendMatrix(kind) {
    const values = this.values.map((row) => [...row]);
    const action = { kind, layout: this.data.layout, rows: [...this.rowNames], values };
    if (this.data.preview_path && !this.outbox.pendingActions.length) sendWithPreview(this.outbox, action, this.data.preview_path, this.host);
    else this.outbox.sendAction(action);
    this.hints.setPath(null);
  }

  commitMatrix() {
    this.sendMatrix("matrix");
    this.undoButton.disabled = false;
    this.presetSelect.value = "";
    this.setStatus();
    this.renderCells();
  }

  // Without `errorMessage`, restores the hint.
  setStatus(errorMessage) {
    if (this.statusLine.textContent !== (errorMessage ?? HINT)) this.statusLine.textContent = errorMessage ?? HINT;
    this.statusLine.classList.toggle("problem", Boolean(errorMessage));
  }

  describeCell(row, column) {
    return `row “${this.rowNames[row] ?? row + 1}”, column “${this.data.labels[column]}”`;
  }

  getActiveValue() {
    return this.values[this.activeRow][this.activeColumn];
  }

  startGesture() {
    this.gesture = new ValueGesture(this);
    this.renderCells();
  }

  setActiveValue(value) {
    if (this.getActiveValue() === value) return this.setStatus();
    this.values[this.activeRow][this.activeColumn] = value;
    this.commitMatrix();
  }

  toggleActiveValue() {
    this.setActiveValue(this.getActiveValue() ? 0 : 1);
  }

  // Returns whether `rowCount` is within the limit, and shows an error if it is not.
  checkRowCount(rowCount) {
    if (rowCount > this.data.max_rows) this.setStatus(`Z can have at most ${this.data.max_rows} rows.`);
    return rowCount <= this.data.max_rows;
  }

  appendZeroRow() {
    let rowNumber = this.rowNames.length + 1;
    while (this.rowNames.includes(`row ${rowNumber}`)) rowNumber++;
    this.rowNames.push(`row ${rowNumber}`);
    this.values.push(this.data.labels.map(() => 0));
  }

  addRow() {
    if (!this.checkRowCount(this.rowNames.length + 1)) return;
    this.appendZeroRow();
    this.commitMatrix();
    this.viewport.focus({ preventScroll: true });
    this.activateCell(this.rowNames.length - 1, NAME_COLUMN);
  }

  removeRow() {
    if (this.rowNames.length === 1) return this.setStatus("Z needs at least one row.");
    this.rowNames.splice(this.activeRow, 1);
    this.values.splice(this.activeRow, 1);
    this.commitMatrix();
  }

  renameRow(name) {
    if (name === this.rowNames[this.activeRow]) return;
    if (!name) return this.setStatus("A row needs a name.");
    if (this.rowNames.includes(name)) return this.setStatus(`There is a row named “${name}” already.`);
    this.rowNames[this.activeRow] = name;
    this.commitMatrix();
  }

  // Opens a text input over the active cell. `initialText`, if given, replaces the cell's content in it.
  openEditor(initialText) {
    const isNameColumn = this.activeColumn === NAME_COLUMN;
    const { top, left, width, height } = this.getCellRect(this.activeRow, this.activeColumn);
    const label = isNameColumn ? "Row name" : `Value of ${this.describeCell(this.activeRow, this.activeColumn)}`;
    const input = createElement("input", { class: "editor", "aria-label": label, maxlength: 80 });
    input.style.cssText = `top:${top}px;left:${left}px;width:${Math.max(width, 56)}px;height:${height}px`;
    input.value = initialText ?? (isNameColumn ? this.rowNames[this.activeRow] : this.getActiveValue());
    this.closeEditor = (shouldCommit) => {
      this.closeEditor = input.onblur = null;
      input.remove();
      const value = parseNumber(input.value);
      if (!shouldCommit) return;
      if (isNameColumn) this.renameRow(input.value.trim());
      else if (!Number.isNaN(value)) this.setActiveValue(value);
      else this.setStatus(`${input.value.trim() ? `“${input.value}”` : "A blank"} is not a number: ${this.describeCell(this.activeRow, this.activeColumn)} keeps its value.`);
    };
    input.onblur = () => this.closeEditor(true);
    input.onkeydown = (event) => {
      event.stopPropagation();
      if (!["Enter", "Escape", "Tab", "ArrowUp", "ArrowDown"].includes(event.key)) return;
      event.preventDefault();
      this.closeEditor(event.key !== "Escape");
      this.viewport.focus({ preventScroll: true });
      if (event.key === "Tab") this.activateCell(this.activeRow, this.activeColumn + (event.shiftKey ? -1 : 1));
      if (event.key.startsWith("Arrow")) this.handleKeyDown(event);
    };
    this.viewport.append(input);
    input.focus({ preventScroll: true });
    if (initialText === undefined) input.select();
  }

  handlePaste(clipboard) {
    const table = parseTable(clipboard.getData("text/plain"));
    const columnCount = Math.max(...table.map((cells) => cells.length));
    // When pasting into the name column, a non-numeric first column renames the rows.
    const hasNames = this.activeColumn === NAME_COLUMN && table.every(([firstCell]) => firstCell.trim() && Number.isNaN(parseNumber(firstCell)));
    const pastedNames = hasNames ? table.map((cells) => cells.shift().trim().slice(0, 80)) : [];
    const startColumn = Math.max(this.activeColumn, 0);
    const availableColumns = this.data.labels.length - startColumn;
    const valueColumns = columnCount - Number(hasNames);
    if (valueColumns > availableColumns) return this.setStatus(`Nothing pasted: it has ${valueColumns} columns, and there is room for ${availableColumns}.`);
    if (!this.checkRowCount(this.activeRow + table.length)) return;
    for (const [rowOffset, cells] of table.entries()) {
      const invalidIndex = cells.findIndex((text) => Number.isNaN(parseNumber(text)));
      if (invalidIndex >= 0) return this.setStatus(`Nothing pasted: ${this.describeCell(this.activeRow + rowOffset, startColumn + invalidIndex)} would not be a number.`);
    }
    for (const [rowOffset, cells] of table.entries()) {
      if (this.activeRow + rowOffset === this.rowNames.length) this.appendZeroRow();
      if (hasNames && !this.rowNames.includes(pastedNames[rowOffset])) this.rowNames[this.activeRow + rowOffset] = pastedNames[rowOffset];
      this.values[this.activeRow + rowOffset].splice(startColumn, cells.length, ...cells.map(parseNumber));
    }
    this.commitMatrix();
  }

  handleCopy(clipboard) {
    clipboard.setData("text/plain", this.values.map((row) => row.join("\t")).join("\n"));
    this.statusLine.textContent = "Copied all of Z.";
  }

  handleClick(isRemoveButton) {
    if (isRemoveButton) this.removeRow();
    else if (this.activeColumn !== NAME_COLUMN && [0, 1].includes(this.getActiveValue())) this.toggleActiveValue();
    else this.openEditor();
  }

  handleKeyDown(event) {
    const { key } = event;
    const hasModifier = event.ctrlKey || event.metaKey;
    const isNameColumn = this.activeColumn === NAME_COLUMN;
    const offsets = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], PageUp: [-10, 0], PageDown: [10, 0] };
    const isAdjustment = event.shiftKey && !isNameColumn && (key === "ArrowUp" || key === "ArrowDown");
    if (this.gesture && !isAdjustment && key !== "Shift") this.gesture.finishGesture(key !== "Escape");
    if (isAdjustment) {
      if (!this.gesture) this.startGesture();
      this.gesture.setStepCount(this.gesture.stepCount - 2 * offsets[key][0]);
    } else if (key in offsets) this.activateCell(this.activeRow + offsets[key][0], this.activeColumn + offsets[key][1]);
    else if (key === "Home") this.activateCell(hasModifier ? 0 : this.activeRow, 0);
    else if (key === "End") this.activateCell(hasModifier ? Infinity : this.activeRow, Infinity);
    else if (hasModifier && /^[zy]$/i.test(key)) this.outbox.sendAction({ kind: event.shiftKey || key === "y" ? "redo" : "undo" });
    else if (hasModifier || event.altKey) return;
    else if (key === "Insert") this.addRow();
    else if (key === "Delete" || key === "Backspace") isNameColumn ? this.removeRow() : this.setActiveValue(0);
    else if (key === "Enter" || key === "F2" || (key === " " && isNameColumn)) this.openEditor();
    else if (key === " ") this.toggleActiveValue();
    else if (key.length === 1) this.openEditor(key);
    else return;
    event.preventDefault();
    event.stopPropagation(); // Streamlit binds shortcuts to unmodified letter keys
  }

  // Clamps `row` and `column` to the matrix, and scrolls that cell into the viewport.
  activateCell(row, column) {
    this.activeRow = Math.max(0, Math.min(row, this.rowNames.length - 1));
    this.activeColumn = Math.max(NAME_COLUMN, Math.min(column, this.data.labels.length - 1));
    const { viewport, dimensions } = this;
    const { top, left, width, height } = this.getCellRect(this.activeRow, this.activeColumn);
    viewport.scrollTop = Math.max(Math.min(viewport.scrollTop, top - dimensions.headerHeight), top + height - viewport.clientHeight);
    if (this.activeColumn !== NAME_COLUMN) {
      viewport.scrollLeft = Math.max(Math.min(viewport.scrollLeft, left - dimensions.nameWidth), left + width - viewport.clientWidth);
    }
    this.renderCells();
  }

  getCellRect(row, column) {
    const { headerHeight, nameWidth, cellWidth, cellHeight } = this.dimensions;
    const top = headerHeight + row * cellHeight;
    return column === NAME_COLUMN
      ? { top, left: this.viewport.scrollLeft, width: nameWidth, height: cellHeight }
      : { top, left: nameWidth + column * cellWidth, width: cellWidth, height: cellHeight };
  }

  computeDimensions() {
    const { domains } = this.data;
    const getMaxLength = (texts) => Math.max(...texts.map((text) => text.length));
    const nameWidth = Math.min(Math.max(6.4 * getMaxLength(this.rowNames) + 12, 80), 170);
    const minCellWidth = Math.min(Math.max(6 * getMaxLength(domains.map((levels) => levels.at(-1))) + 2, 34), 72);
    const cellWidth = Math.min(Math.max(Math.floor((this.viewport.clientWidth - nameWidth) / domains.length), minCellWidth), 110);
    return { nameWidth, cellWidth, cellHeight: this.rowNames.length > 12 ? 28 : 36, headerHeight: LEVEL_HEIGHT * domains[0].length + 2 };
  }

  // One header line per factor. Adjacent columns whose levels agree up to that factor share one label.
  createHeader(startColumn, endColumn) {
    const { domains, empty } = this.data;
    const { nameWidth, cellWidth, headerHeight } = this.dimensions;
    const header = createElement("div", { class: "head", role: "row", "aria-rowindex": 1, style: `height:${headerHeight}px` });
    header.append(createElement("div", { class: "name", role: "columnheader", "aria-label": "Row", style: `width:${nameWidth}px` }));
    domains[0].forEach((_, factorIndex) => {
      const getLevelPrefix = (column) => JSON.stringify(domains[column].slice(0, factorIndex + 1));
      const isLastFactor = factorIndex === domains[0].length - 1;
      const margin = isLastFactor ? 0 : 2;
      for (let start = startColumn, end = startColumn; start < endColumn; start = end) {
        while (end < endColumn && getLevelPrefix(end) === getLevelPrefix(start)) end++;
        const style = `top:${factorIndex * LEVEL_HEIGHT}px;height:${LEVEL_HEIGHT}px;left:${nameWidth + start * cellWidth + margin}px;width:${(end - start) * cellWidth - 2 * margin}px`;
        const title = this.data.labels[start] + (empty[start] ? " (no rows)" : "");
        const attributes = isLastFactor
          ? { class: empty[start] ? "level empty" : "level", role: "columnheader", "aria-label": title, title }
          : { class: "level outer", "aria-hidden": true };
        header.append(createElement("div", { ...attributes, style }, domains[start][factorIndex]));
      }
    });
    return header;
  }

  // Creates the elements of the cells in the given ranges. `renderCells` fills them in.
  createRows([startRow, endRow], [startColumn, endColumn]) {
    const { rowNames } = this;
    const { nameWidth, cellWidth, cellHeight, headerHeight } = this.dimensions;
    const getCellAttributes = (row, column) => ({ id: `z-${row}-${column}`, "data-row": row, "data-column": column, "aria-colindex": column + 2 });
    const rows = [];
    for (let row = startRow; row < endRow; row++) {
      const removeButton = createElement("button", { type: "button", tabindex: -1, "aria-label": `Remove ${rowNames[row]}`, title: "Remove this row" }, "×");
      const attributes = { ...getCellAttributes(row, NAME_COLUMN), class: "name", role: "rowheader", "aria-label": rowNames[row], title: rowNames[row], style: `width:${nameWidth}px` };
      const cells = [createElement("div", attributes, createElement("span", {}, rowNames[row]), removeButton)];
      for (let column = startColumn; column < endColumn; column++) {
        const style = `left:${nameWidth + column * cellWidth}px;width:${cellWidth}px`;
        cells.push(createElement("div", { ...getCellAttributes(row, column), role: "gridcell", style }, ""));
      }
      rows.push(createElement("div", { class: "row", role: "row", "aria-rowindex": row + 2, style: `top:${headerHeight + row * cellHeight}px;height:${cellHeight}px` }, ...cells));
    }
    return rows;
  }

  // Replaces the elements only if the visible rows or columns have changed. An edit then lays out one cell.
  renderCells() {
    if (!this.data) return;
    const { viewport, rowNames, values } = this;
    const columnCount = this.data.labels.length;
    const { nameWidth, cellWidth, cellHeight, headerHeight } = (this.dimensions = this.computeDimensions());
    this.activeRow = Math.min(this.activeRow, rowNames.length - 1);
    this.activeColumn = Math.min(this.activeColumn, columnCount - 1);
    Object.assign(this.content.style, { width: `${nameWidth + columnCount * cellWidth}px`, height: `${headerHeight + rowNames.length * cellHeight}px` });
    const getVisibleRange = (offset, length, cellSize, count) => [Math.floor(offset / cellSize), Math.min(Math.ceil((offset + length) / cellSize), count)];
    const rowRange = getVisibleRange(viewport.scrollTop, viewport.clientHeight, cellHeight, rowNames.length);
    const columnRange = getVisibleRange(viewport.scrollLeft, viewport.clientWidth - nameWidth, cellWidth, columnCount);
    const structure = JSON.stringify([this.data.layout, this.data.empty, rowNames, this.dimensions, rowRange, columnRange]);
    if (structure !== this.renderedStructure) {
      this.renderedStructure = structure;
      this.content.replaceChildren(this.createHeader(...columnRange), ...this.createRows(rowRange, columnRange));
      viewport.setAttribute("aria-rowcount", rowNames.length + 1);
      viewport.setAttribute("aria-colcount", columnCount + 1);
    }

    const maxMagnitude = values.reduce((maximum, row) => Math.max(maximum, ...row.map(Math.abs)), 1e-300);
    const setProperty = (target, name, value) => target[name] === value || (target[name] = value);
    for (const cell of this.content.querySelectorAll("[data-row]")) {
      const [row, column] = [Number(cell.dataset.row), Number(cell.dataset.column)];
      const active = row === this.activeRow && column === this.activeColumn;
      if (column === NAME_COLUMN) {
        cell.classList.toggle("active", active);
        continue;
      }
      const value = values[row][column];
      const relativeMagnitude = Math.abs(value) / maxMagnitude;
      const flags = { active, adjusting: active && this.gesture, zero: value === 0, negative: value < 0, strong: relativeMagnitude > 0.6, long: formatNumber(value).length > 4 };
      const [hintClass, tooltip] = this.hints.describeCell(cell.id, value);
      setProperty(cell, "className", ["cell", hintClass, ...Object.keys(flags).filter((flag) => flags[flag])].join(" "));
      setProperty(cell, "title", tooltip);
      setProperty(cell.firstChild, "data", formatNumber(value));
      cell.style.setProperty("--strength", `${Math.round(100 * relativeMagnitude)}%`);
    }
    viewport.setAttribute("aria-activedescendant", `z-${this.activeRow}-${this.activeColumn}`);
    this.hints.requestCells(rowRange, columnRange);
  }
}

function renderComponent(component) {
  const root = component.parentElement;
  root.grid ??= new Grid(root);
  root.grid.receiveData(component);
  return () => root.grid.removeListeners();
}
