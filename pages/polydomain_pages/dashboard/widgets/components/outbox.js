// Shared by every component: `mount_component` prepends this file to the component's own.

// A queue of actions for the server. Streamlit keeps only the last of several messages that arrive in quick succession,
// so each message repeats every unacknowledged action. `action.count` is the sequence number.
class Outbox {
  clientId = Math.random().toString(36).slice(2);
  lastSequence = 0;
  pendingActions = [];

  // Drops the acknowledged actions. Returns true if none is pending, so the server's data may replace the local state.
  processAcknowledgement({ data, setStateValue }) {
    this.setStateValue = setStateValue;
    const [clientId, acknowledgedSequence] = data.acknowledged;
    if (clientId === this.clientId) this.pendingActions = this.pendingActions.filter((action) => action.count > acknowledgedSequence);
    return this.pendingActions.length === 0;
  }

  sendAction(action) {
    this.queueAction(action);
    this.sendPendingActions();
  }

  queueAction(action) {
    this.pendingActions.push({ ...action, count: ++this.lastSequence });
  }

  sendPendingActions() {
    this.setStateValue("outbox", { client: this.clientId, actions: [...this.pendingActions] });
  }
}

// Strings in `children` become text nodes, and are never parsed as HTML.
function createElement(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
