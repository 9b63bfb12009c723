// The line in which a panel says what it did, or why it refused.
import { keepDrawn } from "./svg.js";

function render({ model, el }) {
  el.classList.add("wk-notice");
  el.setAttribute("role", "status");
  return keepDrawn(model, el, ["text", "refused"], () => {
    el.textContent = model.get("text");
    el.classList.toggle("wk-refused", model.get("refused"));
    // Otherwise JupyterLab takes Enter, the arrows and "d d" on a focused control for its own.
    el.closest(".wk-panel")?.setAttribute("data-lm-suppress-shortcuts", "true");
  });
}

export default { render };
