// Keeps a page current: on every event it fetches the page again, and patches in what differs.
/* global polish, showCostOfSize */

const SETTLE_MS = 150;
const REFRESH_MS = 30_000;
const RECONNECT_MS = 3_000;

/** The key that identifies a node among its siblings. A form's key is its action, so that it keeps its input. */
function keyOf(node) {
  const name = ["id", "data-key", "action"].map((attribute) => node?.getAttribute?.(attribute)).find(Boolean);
  return name && `${node.nodeName} ${name}`;
}

// The forms that were sent from this page. Their ids stay, so that a second click counts as the same request.
const sentForms = new Set();
// After a refusal, the controls' default values are the user's input and not the server's values.
let hasRefusedInput = new URLSearchParams(location.search).has("result");

function isChanged(control) {
  if (control.matches("select")) {
    return control.selectedIndex !== Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
  }
  return control.type === "checkbox" ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

function isBeingEdited(form) {
  const controls = [...(form?.querySelectorAll("input:not([type=hidden]), select, textarea") ?? [])];
  return controls.some(isChanged) || (controls.length > 0 && form.contains(document.activeElement));
}

/** Whether to skip an element, because patching would move the cursor or silently change what a form submits. */
function isLeftAlone(element) {
  if (!element.matches("input, select, textarea")) return element.hasAttribute("data-keep");
  if (element.name === "_form_id") return sentForms.has(element.form);
  if (element.type === "hidden") return element.name === "_page" || (element.name !== "csrf" && isBeingEdited(element.form));
  return element.hasAttribute("data-keep") || (element.form ?? element).contains(document.activeElement);
}

/** An edited control ignores its `value` attribute, so a new value must be set through the property. */
function followValue(old, fresh) {
  if (!old.matches("input:not([type=hidden], [type=checkbox]), textarea") || old.defaultValue === fresh.defaultValue) return;
  const { value } = hasRefusedInput ? old : fresh;
  old.value = value;
}

/** Makes `old` read like `fresh` in place, so that focus, typed text and unfolded sections survive. */
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (isLeftAlone(old)) return;
  followValue(old, fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, [...fresh.childNodes]);
}

/** Keyed children stay in place while siblings are added and removed, because moving a node drops its focus. */
function patchChildren(parent, children) {
  const wanted = new Set(children.map(keyOf));
  [...parent.children].filter((child) => keyOf(child) && !wanted.has(keyOf(child))).forEach((child) => child.remove());
  const keyed = new Map([...parent.children].filter(keyOf).map((child) => [keyOf(child), child]));
  let next = parent.firstChild;
  const drop = () => ([next] = [next.nextSibling, next.remove()]);
  for (const child of children) {
    const known = keyed.get(keyOf(child));
    keyed.delete(keyOf(child));
    while (known && next && !keyOf(next)) drop();
    const old = known ?? (keyOf(child) || keyOf(next) ? null : next);
    if (old?.nodeName !== child.nodeName) {
      parent.insertBefore(child, next);
      continue;
    }
    if (old === next) next = old.nextSibling;
    else parent.insertBefore(old, next);
    patch(old, child);
  }
  while (next) drop();
}

/** The page's URL without `result`, because a stored form result never changes. */
function plainAddress() {
  const address = new URL(location.href);
  address.searchParams.delete("result");
  return address;
}

function follow(region) {
  const offline = document.getElementById("offline");
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  let busy = false;
  let stale = false;
  let events = null;

  // Events come in bursts. One fetch at a time, and one more if anything happened meanwhile.
  async function refresh() {
    stale = true;
    if (busy || document.hidden) return;
    busy = true;
    while (stale) {
      await pause(SETTLE_MS);
      stale = false;
      try {
        const reply = await fetch(region.dataset.page ?? plainAddress());
        // The sign-in has ended. A reload would lose typed input, but submitting keeps it across the next sign-in.
        if (reply.redirected && ![...document.forms].some(isBeingEdited)) location.reload();
        const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("live");
        polish(fresh);
        patch(region, fresh);
        hasRefusedInput = false;
        region.querySelectorAll(".resize:has(output:not(:empty))").forEach(showCostOfSize);
        offline.hidden = events.readyState === EventSource.OPEN;
      } catch {
        offline.hidden = false;
      }
      await pause(Number(region.dataset.pace ?? 0));
    }
    busy = false;
  }

  // A browser opens only six connections to a host, so a hidden tab closes its stream.
  function connect() {
    events?.close();
    if (document.hidden) return;
    events = new EventSource(region.dataset.events);
    events.onmessage = refresh;
    events.onopen = () => {
      offline.hidden = true;
      refresh();
    };
    events.onerror = () => {
      offline.hidden = false;
      events.close();
      setTimeout(connect, RECONNECT_MS);
    };
  }

  document.addEventListener("visibilitychange", connect);
  // Close the stream when leaving the page, so that the offline notice does not appear.
  window.addEventListener("pagehide", () => events?.close());
  window.addEventListener("pageshow", ({ persisted }) => {
    sentForms.clear();
    if (persisted) connect();
  });
  region.addEventListener("submit", ({ target }) => sentForms.add(target));
  setInterval(refresh, Number(region.dataset.every ?? REFRESH_MS));
  connect();
}

const region = document.getElementById("live");
if (region) follow(region);
