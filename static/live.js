// Keeps a page current: on every event it fetches the page again, and patches in what differs.
/* global polish, showCostOfSize */

const SETTLE_MS = 150;
const REFRESH_MS = 30_000;
const RECONNECT_MS = 3_000;

/** What a node is known by among its siblings. A form is known by its action, so that it keeps what was entered. */
function keyOf(node) {
  const name = ["id", "data-key", "action"].map((attribute) => node?.getAttribute?.(attribute)).find(Boolean);
  return name && `${node.nodeName} ${name}`;
}

// The forms that were sent from this page. Their ids stay, so that a second click counts as the same request.
const sentForms = new Set();
// A page that came back from a refusal has the input where the server's values usually are.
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

/** Whether a new value would move the cursor, or change what a form says behind its user's back. */
function isLeftAlone(element) {
  if (!element.matches("input, select, textarea")) return element.hasAttribute("data-keep");
  if (element.name === "_form_id") return sentForms.has(element.form);
  if (element.type === "hidden") return element.name === "_page" || (element.name !== "csrf" && isBeingEdited(element.form));
  return element.hasAttribute("data-keep") || (element.form ?? element).contains(document.activeElement);
}

/** A box that was typed in ignores its `value` attribute from then on, so it is told of a new one. */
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

/** A child that has a key stays where it is, whatever comes and goes around it: moving it would take its focus. */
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

/** Without the stored result of a form, which never changes. */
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
        // The sign-in has ended. A form that is sent now is kept through the next one, and a reload would lose it.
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

  // A browser opens only six connections to a host, so a tab that nobody looks at gives its stream up.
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
  // The stream is cut as the page is left, which is no loss to tell of.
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
