// A selectable table: one row if `data.mode` is "rows", or any number of cells if it is "cells". With
// `data.is_read_only`, it only shows the selection.
function renderPicker(root, outbox, data) {
  const selectedIds = new Set(data.selected);
  const buttonsById = new Map();
  const updatePressedState = () => buttonsById.forEach((button, id) => button.setAttribute("aria-pressed", selectedIds.has(id)));
  const toggleSelection = (id) => {
    if (data.mode === "rows") selectedIds.clear();
    selectedIds.delete(id) || selectedIds.add(id);
    updatePressedState();
    outbox.sendAction({ selected: [...selectedIds] });
  };
  const createButton = (id, attributes, text) => buttonsById.set(id, createElement("button", { type: "button", "data-id": id, ...attributes }, text)).get(id);
  const createSelectableRow = ({ id, name, cells }) =>
    createElement("tr", { onclick: () => toggleSelection(id) }, createElement("th", { scope: "row" }, createButton(id, {}, name)), ...cells.map((text) => createElement("td", {}, text)));
  const createSelectableCell = ({ id, name, text, is_empty: isEmpty }) =>
    createElement("td", {}, createButton(id, { onclick: () => toggleSelection(id), "aria-label": name === text ? name : `${name}: ${text}`, class: isEmpty ? "hollow" : "" }, text));
  const createCellRow = ({ name, cells }) => createElement("tr", {}, createElement("th", { scope: "row" }, name), ...cells.map(createSelectableCell));

  const head = createElement("thead", {}, createElement("tr", {}, ...data.columns.map(([name, title]) => createElement("th", { scope: "col", title }, name))));
  const body = createElement("tbody", {}, ...data.rows.map(data.mode === "rows" ? createSelectableRow : createCellRow));
  const focusedId = root.activeElement?.dataset.id;
  const { scrollLeft, scrollTop, firstChild: previousTable } = root.container;
  root.container.replaceChildren(createElement("table", { class: data.mode, "aria-label": data.label }, head, body));
  buttonsById.get(focusedId)?.focus({ preventScroll: true });
  updatePressedState();
  buttonsById.forEach((button) => (button.disabled = Boolean(data.is_read_only)));
  const initialCell = !previousTable && data.mode === "cells" && buttonsById.get(data.selected[0]);
  if (initialCell) requestAnimationFrame(() => centreCell(root.container, initialCell));
  else root.container.scrollTo(scrollLeft, scrollTop);
}

// Scrolls `container` only; scrollIntoView would scroll the page as well.
function centreCell(container, cell) {
  const [containerRect, cellRect] = [container, cell].map((node) => node.getBoundingClientRect());
  container.scrollBy(cellRect.x - containerRect.x - containerRect.width / 2, cellRect.y - containerRect.y - containerRect.height / 2);
}

function renderComponent(component) {
  const root = component.parentElement;
  root.outbox ??= new Outbox();
  root.container ??= root.appendChild(createElement("div", { class: "frame" }));
  if (root.outbox.processAcknowledgement(component)) renderPicker(root, root.outbox, component.data);
}
