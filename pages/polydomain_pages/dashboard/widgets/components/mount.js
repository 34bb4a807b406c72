// The entry point of every component. Its own script defines `renderComponent`, which may return a cleanup function.
export default function (component) {
  const removeComponent = renderComponent(component);
  // Streamlit also calls the cleanup of a render that newer data has overtaken, while the component stays mounted.
  return () => component.parentElement.isConnected || removeComponent?.();
}
