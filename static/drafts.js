// Keeps what was typed in the page's entry of the browser's history, and puts it back after Back or Forward.

// Saved with the input: the form's id, so that resubmitting repeats nothing, and the version that was being edited.
const KEPT_HIDDEN = ["_form_id", "_revision", "sealed"];

function draftControls() {
  const isKept = (it) => (it.type === "hidden" ? KEPT_HIDDEN.includes(it.name) : !["password", "file"].includes(it.type));
  const all = document.querySelectorAll("#main form[method=post] :is(input, select, textarea)[name]:not([data-secret])");
  // Skip live regions, which the server updates, and forms that have only buttons.
  const hasInput = (form) => form.querySelector("input:not([type=hidden]), select, textarea");
  return [...all].filter((it) => isKept(it) && !it.closest("#live") && hasInput(it.form));
}

const placeOf = (control) => `${control.form.getAttribute("action")} ${control.name}`;

function saveDraft() {
  const controls = draftControls();
  const draft = controls.map((it) => [placeOf(it), it.type === "checkbox" ? it.checked : it.value]);
  if (draft.length) history.replaceState({ draft }, "");
}

function restoreDraft() {
  const draft = history.state?.draft ?? [];
  if (performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  const controls = draftControls();
  // If the controls differ, as after a row was added or removed, input could go into the wrong control.
  if (String(controls.map(placeOf)) !== String(draft.map(([place]) => place))) return;
  controls.forEach((it, index) => (it[it.type === "checkbox" ? "checked" : "value"] = draft[index][1]));
}

document.addEventListener("change", saveDraft);
document.addEventListener("submit", saveDraft);
restoreDraft();
