// The overlay that shows how toggling each visible cell would change the validation loss. The estimates arrive as
// server-sent events (see cell_hints.py), so they need no script run, and closing the stream stops their computation.
const HINT_DELAY_MS = 200; // lets a run of edits, or scrolling, end first
const MIN_LOSS_CHANGE = 0.005; // a smaller relative change is shown as none

class CellHints {
  isEnabled = false;
  lossChanges = new Map(); // by cell ID

  constructor(grid) {
    this.grid = grid;
    const title = "Show for each cell whether toggling it would help, judged on training rows only";
    this.button = createElement("button", { type: "button", "aria-pressed": false, title, onclick: () => this.toggleOverlay() }, "Hints");
    this.progress = createElement("span");
    const createKey = (kind, symbol, text) => createElement("span", {}, createElement("b", { class: kind }, symbol), ` ${text}`);
    const keys = [createKey("helps", "▼", "lowers the error"), createKey("hurts", "▲", "raises it"), createKey("neutral", "=", "under 0.5%")];
    const explanation =
      "Each mark is a refit on folds of the training rows with that cell toggled, at the current penalty. " +
      "Test rows are not used, so the test score can move the other way.";
    this.legend = createElement("p", { class: "legend", title: explanation, hidden: "" }, "On training folds, a toggle:", ...keys, this.progress);
  }

  toggleOverlay() {
    this.button.ariaPressed = this.isEnabled = !this.isEnabled;
    this.setPath(this.path);
    this.grid.renderCells();
  }

  // `path` is the stream's address for the grid's matrix, or null while the server does not have that matrix.
  setPath(path) {
    if (path !== this.path) this.lossChanges.clear();
    this.path = path;
    this.requestedUrl = null;
    this.closeStream();
    this.legend.hidden = !this.isEnabled || this.button.hidden;
  }

  closeStream() {
    clearTimeout(this.timer);
    this.stream?.close();
  }

  // `rowRange` and `columnRange` are [start, end).
  requestCells(rowRange, columnRange) {
    const url = this.isEnabled && this.path && new URL(`${this.path}/${[...rowRange, ...columnRange].join("/")}`, APP_URL).href;
    if (!url || url === this.requestedUrl) return;
    this.requestedUrl = url;
    this.closeStream();
    this.progress.textContent = "estimating…";
    this.timer = setTimeout(() => {
      this.stream = new EventSource(url);
      this.stream.onmessage = ({ data }) => this.receiveEstimate(...JSON.parse(data));
      this.stream.onerror = () => this.stream.readyState === EventSource.CLOSED && (this.progress.textContent = "not available");
      this.stream.addEventListener("done", () => {
        this.closeStream();
        this.progress.textContent = "";
      });
    }, HINT_DELAY_MS);
  }

  receiveEstimate(row, column, lossChange) {
    this.lossChanges.set(`z-${row}-${column}`, lossChange);
    this.frameRequest ??= requestAnimationFrame(() => {
      this.frameRequest = null;
      this.grid.renderCells();
    });
  }

  // Returns the CSS class and the tooltip of a cell.
  describeCell(cellId, value) {
    const lossChange = this.isEnabled ? this.lossChanges.get(cellId) : undefined;
    if (lossChange === undefined) return ["", ""];
    const action = `Switching this ${value ? "off" : "on"}`;
    if (Math.abs(lossChange) < MIN_LOSS_CHANGE) return ["neutral", `${action} changes the loss on training folds by less than 0.5%.`];
    const percentage = `${formatNumber(100 * Math.abs(lossChange))}%`;
    const kind = (lossChange < 0 ? "helps" : "hurts") + (Math.abs(lossChange) >= 0.03 ? " large" : "");
    return [kind, `${action} ${lossChange < 0 ? "lowers" : "raises"} the loss on training folds by about ${percentage}.`];
  }
}
