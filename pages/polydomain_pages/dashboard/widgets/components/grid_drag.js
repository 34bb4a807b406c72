// Continuous editing of one cell of the grid, by pointer or by keyboard.
const DRAG_THRESHOLD = 5; // pixels of movement after which a press is no longer a click
const PIXELS_PER_STEP = 4;
const LONG_PRESS_MS = 350; // a shorter touch taps or scrolls

// One gesture on the grid's active cell. Intermediate values are sent as previews, which enter neither the undo history
// nor the URL. At most one preview is unacknowledged, so a slow fit skips values and builds no backlog.
class ValueGesture {
  constructor(grid) {
    this.grid = grid;
    this.startValue = this.previewedValue = grid.getActiveValue();
    const rowMagnitude = Math.max(1, ...grid.values[grid.activeRow].map(Math.abs));
    this.stepSize = 10 ** Math.floor(Math.log10(rowMagnitude)) / 20;
    this.stepCount = 0;
  }

  setStepCount(stepCount) {
    const { grid, startValue, stepSize } = this;
    this.stepCount = stepCount;
    const value = stepCount ? Number(((Math.round(startValue / stepSize) + stepCount) * stepSize).toPrecision(12)) : startValue;
    if (value === grid.getActiveValue()) return;
    grid.values[grid.activeRow][grid.activeColumn] = value;
    this.sendPreview();
    grid.renderCells();
  }

  sendPreview() {
    const { grid } = this;
    if (grid.outbox.pendingActions.length || this.previewedValue === grid.getActiveValue()) return;
    this.previewedValue = grid.getActiveValue();
    grid.sendMatrix("preview");
  }

  finishGesture(shouldCommit) {
    const { grid } = this;
    grid.gesture = null;
    if (shouldCommit && grid.getActiveValue() !== this.startValue) return grid.commitMatrix();
    grid.values[grid.activeRow][grid.activeColumn] = this.startValue;
    grid.outbox.sendAction({ kind: "cancel" });
    grid.renderCells();
  }
}

// Turns pointer events on the grid into clicks and `ValueGesture`s. Moving up or right raises the value.
class PointerInput {
  constructor(grid) {
    this.grid = grid;
    const { viewport } = grid;
    viewport.onpointerdown = (event) => this.handlePress(event);
    viewport.onpointermove = (event) => this.handleMove(event);
    viewport.onpointerup = (event) => this.handleRelease(event);
    viewport.onpointercancel = (event) => this.handleRelease(event);
    viewport.onmousedown = (event) => event.target.closest("input") || event.target === viewport || event.preventDefault(); // keeps the focus
    viewport.oncontextmenu = (event) => this.press?.isTouch && event.preventDefault();
    viewport.addEventListener("touchmove", (event) => grid.gesture && event.preventDefault(), { passive: false });
  }

  handlePress(event) {
    const cell = event.target.closest("[data-row]");
    if (!cell || event.button !== 0 || this.press) return;
    const [row, column] = [Number(cell.dataset.row), Number(cell.dataset.column)];
    const { pointerId, clientX: x, clientY: y } = event;
    this.press = { pointerId, row, column, x, y, isTouch: event.pointerType === "touch", isRemoveButton: event.target.matches("button") };
    this.grid.closeEditor?.(true);
    this.grid.gesture?.finishGesture(true);
    this.grid.viewport.setPointerCapture(pointerId);
    if (this.press.isTouch) this.longPressTimer = setTimeout(() => this.startDrag(), LONG_PRESS_MS);
  }

  activatePressedCell() {
    this.grid.viewport.focus({ preventScroll: true });
    this.grid.activateCell(this.press.row, this.press.column);
  }

  startDrag() {
    if (this.press.column === NAME_COLUMN) return;
    this.press.isDrag = true;
    this.activatePressedCell();
    this.grid.startGesture();
  }

  handleMove(event) {
    const { press } = this;
    if (event.pointerId !== press?.pointerId) return;
    const [right, up] = [event.clientX - press.x, press.y - event.clientY];
    if (!press.isDrag && !press.isTouch && Math.hypot(right, up) > DRAG_THRESHOLD) this.startDrag();
    this.grid.gesture?.setStepCount(Math.round((right + up) / PIXELS_PER_STEP));
  }

  handleRelease(event) {
    const { press, grid } = this;
    if (event.pointerId !== press?.pointerId) return;
    clearTimeout(this.longPressTimer);
    const isCompleted = event.type === "pointerup";
    if (press.isDrag) grid.gesture?.finishGesture(isCompleted);
    else if (isCompleted) {
      this.activatePressedCell();
      if (!event.shiftKey) grid.handleClick(press.isRemoveButton); // Shift+click selects the cell without editing it
    }
    this.press = null;
  }
}
