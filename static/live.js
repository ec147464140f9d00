// Keeps a page current: on every event it fetches the page again, and patches in what differs. Also makes times relative.

const SETTLE_MS = 150;
const REFRESH_MS = 30_000;
const RECONNECT_MS = 3_000;
const UNITS = [["day", 86_400], ["hour", 3_600], ["minute", 60]];

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const seconds = (at - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
    time.textContent = unit ? relative.format(Math.round(seconds / size), unit) : "just now";
    time.title = at.toLocaleString();
  }
}

/** Makes `old` read like `fresh` in place, so that focus, typed text and unfolded sections survive. */
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) {
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
    freshes.forEach((child, index) => (index < olds.length ? patch(olds[index], child) : old.append(child)));
    olds.slice(freshes.length).forEach((child) => child.remove());
  }
}

function follow(region) {
  const offline = document.getElementById("offline");
  let busy = false;
  let stale = false;
  let events = null;

  // Events come in bursts. One fetch at a time, and one more if anything happened meanwhile.
  async function refresh() {
    stale = true;
    if (busy || document.hidden) return;
    busy = true;
    while (stale) {
      await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
      stale = false;
      try {
        const reply = await fetch(region.dataset.page ?? location.href);
        if (reply.redirected) location.reload();
        const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("live");
        showTimes(fresh);
        patch(region, fresh);
      } catch {
        offline.hidden = false;
      }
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
  setInterval(refresh, REFRESH_MS);
  connect();
}

showTimes(document);
const region = document.getElementById("live");
if (region) follow(region);
