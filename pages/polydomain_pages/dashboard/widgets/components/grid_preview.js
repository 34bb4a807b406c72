// Draws an edit's charts before the edit goes to Streamlit (see chart_preview.py). The edit waits in the outbox until
// they are painted, but never past the user's next input, so that the server sees all actions in their order.
const MAX_PREVIEW_WAIT_MS = 700;
const NEXT_INPUT_EVENTS = ["pointerdown", "keydown", "focusin", "popstate", "pagehide"];

async function sendWithPreview(outbox, action, path, host) {
  const abortController = new AbortController();
  const { signal } = abortController;
  const sendEdit = () => abortController.abort();
  outbox.queueAction(action);
  host.ariaBusy = true;
  signal.onabort = () => {
    outbox.sendPendingActions();
    host.ariaBusy = false;
  };
  for (const eventType of NEXT_INPUT_EVENTS) addEventListener(eventType, sendEdit, { capture: true, signal });
  host.addEventListener("mouseleave", sendEdit, { signal }); // Streamlit may reorder two events that arrive together
  setTimeout(sendEdit, MAX_PREVIEW_WAIT_MS);
  try {
    const response = await fetch(new URL(path, APP_URL), { method: "POST", body: JSON.stringify(action), signal });
    dispatchEvent(new CustomEvent("chartpreview", { detail: await response.json() }));
    requestAnimationFrame(() => setTimeout(sendEdit));
  } catch {
    sendEdit();
  }
}
