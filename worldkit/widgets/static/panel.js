// A panel's keys and clicks, and word to the kernel of whether it is on the page.

const EDITING_KEYS = /^([acvxyz]|Arrow.*|Backspace|Delete|Home|End)$/;

function onKey(event) {
  const { target, key, shiftKey, ctrlKey, metaKey } = event;
  const runsCell = key === "Enter" && (shiftKey || ctrlKey || metaKey);
  const isNotebooks = runsCell || ((ctrlKey || metaKey) && !EDITING_KEYS.test(key));
  // JupyterLab looks for this on the focused element before it tries its own shortcuts there.
  target.toggleAttribute("data-lm-suppress-shortcuts", !isNotebooks);
  // A text box would keep every key to itself.
  if (isNotebooks) event.stopPropagation = () => {};
  const repeats = event.repeat && target.matches("button:not(.wk-repeats)") && key !== "Tab";
  if (repeats) event.preventDefault();
}

function onClick(event, panel) {
  const button = event.target.closest("button");
  if (!button) return;
  if (event.detail > 1 && !button.matches(".wk-repeats")) return event.stopPropagation();
  if (button.matches(".wk-vanishes")) panel.querySelector(".wk-picker > :last-child select")?.focus();
  if (button.matches(".wk-copy")) {
    // navigator.clipboard is missing on a server that is not reached over HTTPS.
    getSelection().selectAllChildren(button.nextElementSibling);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }
}

/** Slide a refusal down to where it can be seen. Scrolling would move what is being clicked. */
function keepInSight(panel) {
  const notice = panel.querySelector(".wk-notice");
  if (!notice) return;
  let shift = 0;
  if (notice.matches(".wk-refused")) {
    const edge = Math.max(0, panel.closest(".jp-WindowedPanel-outer")?.getBoundingClientRect().top ?? 0);
    const [box, own] = [panel.getBoundingClientRect(), notice.parentElement.getBoundingClientRect()];
    const top = own.top + notice.offsetTop;
    shift = Math.max(0, Math.min(edge + 6, box.bottom - notice.offsetHeight) - top);
  }
  notice.style.translate = shift ? `0 ${shift}px` : "";
}

export default () => {
  let views = 0;
  return {
    render({ model, el }) {
      const listening = new AbortController();
      const options = { capture: true, signal: listening.signal };
      const panel = () => el.closest(".wk-panel");
      const inPanel = (act) => (event) => panel()?.contains(event.target) && act(event, panel());
      window.addEventListener("keydown", inPanel(onKey), options);
      // Preventing the key press, and not the key down, leaves JupyterLab's shortcut to run.
      const runsCell = (event) => event.key === "Enter" && event.shiftKey && event.preventDefault();
      window.addEventListener("keypress", inPanel(runsCell), options);
      window.addEventListener("click", inPanel(onClick), options);
      const look = () => panel() && keepInSight(panel());
      window.addEventListener("scroll", look, options);
      const timer = setInterval(look, 200);
      model.send({ views: ++views });
      return () => {
        listening.abort();
        clearInterval(timer);
        model.send({ views: --views });
      };
    },
  };
};
