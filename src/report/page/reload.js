// Reloads the page of a run in progress, and carries the reader's view across the reload.

const RELOAD_MS = 5000;
// A reload would cut short a scroll, a word being typed or a value being read.
const QUIET_MS = 2000;

// The cards keep their sorting, filter and so on in this object.
function savedView() {
  return history.state?.view ?? {};
}

function savePlace(view) {
  const { id, selectionStart, selectionEnd } = document.activeElement;
  history.replaceState({
    view,
    top: scrollY,
    matrixLeft: document.getElementById("matrix-table")?.scrollLeft ?? 0,
    focus: { id, selection: [selectionStart, selectionEnd] },
  }, "");
}

function restorePlace() {
  if (!history.state) return;
  const { top, matrixLeft, focus } = history.state;
  scrollTo(0, top);
  document.getElementById("matrix-table")?.scrollTo(matrixLeft, 0);
  const focused = focus.id === "" ? null : document.getElementById(focus.id);
  focused?.focus({ preventScroll: true });
  if (focused?.type === "search") focused.setSelectionRange(...focus.selection);
}

function keepPlace(view) {
  history.scrollRestoration = "manual";
  restorePlace();
  addEventListener("beforeunload", () => savePlace(view));
}

function reloadWhenQuiet(view) {
  let due = performance.now() + RELOAD_MS;
  const postpone = () => (due = Math.max(due, performance.now() + QUIET_MS));
  for (const type of ["scroll", "keydown", "input", "pointerdown", "pointermove"]) {
    addEventListener(type, postpone, { capture: true, passive: true });
  }
  const timer = setInterval(() => {
    if (performance.now() < due || document.hidden || !getSelection().isCollapsed) return;
    clearInterval(timer);
    // Not every browser sends beforeunload.
    savePlace(view);
    location.reload();
  }, 250);
}
