// Follows a step's log from where the page's own text ends, and keeps only the end of it.

const MAX_CHARACTERS = 200_000;
const RECONNECT_MS = 3_000;
const NEAR_BOTTOM_PX = 24;

const log = document.getElementById("log");
const status = document.getElementById("log-status");
const text = document.createTextNode(log.textContent);
let decoder = new TextDecoder();
let { address } = log.dataset;
let offset = log.dataset.offset === undefined ? null : Number(log.dataset.offset);
let reading = null;
let isComplete = false;

function append(more) {
  const isAtBottom = log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_BOTTOM_PX;
  text.appendData(more);
  const excess = text.length - MAX_CHARACTERS;
  if (excess > 0) {
    const fromBottom = log.scrollHeight - log.scrollTop;
    const nextLine = text.data.indexOf("\n", excess) + 1;
    text.deleteData(0, nextLine > 0 && nextLine < excess + MAX_CHARACTERS / 2 ? nextLine : excess);
    log.scrollTop = log.scrollHeight - fromBottom;
  }
  if (isAtBottom) log.scrollTop = log.scrollHeight;
}

function tell(words) {
  if (status.textContent !== words) status.textContent = words;
}

/** Returns when the log ends or cannot be read. Throws on errors that are worth a retry. */
async function read(signal) {
  const from = offset === null ? `tail=${log.dataset.tail}` : `offset=${offset}`;
  const reply = await fetch(`${address}&follow=true&${from}`, { signal });
  if (reply.redirected) return tell("You are no longer signed in.");
  if (!reply.ok) {
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const why = page.querySelector("main p")?.textContent ?? "The log cannot be read.";
    if (reply.status < 429) return tell(why);
    throw new Error(why);
  }
  offset = Number(reply.headers.get("Muster-Log-Offset"));
  tell(text.length ? "Following." : "Nothing has arrived so far.");
  const reader = reply.body.getReader();
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    offset += chunk.value.length;
    append(decoder.decode(chunk.value, { stream: true }));
    tell("Following.");
  }
  append(decoder.decode());
  tell(text.length ? "This is the end of the log." : "Nothing was written here.");
}

// A browser opens only six connections to a host, so a hidden tab closes its connection.
async function follow() {
  reading?.abort();
  if (document.hidden || isComplete || !address) return;
  const { signal } = (reading = new AbortController());
  try {
    await read(signal);
    isComplete = true;
  } catch (error) {
    if (signal.aborted) return;
    tell(`${error instanceof TypeError ? "The connection was lost." : error.message} Trying again.`);
    setTimeout(() => signal.aborted || follow(), RECONNECT_MS);
  }
}

// On a run's page the open tab names the log, and moves on when the next step starts.
function followOpenTab() {
  const open = document.querySelector("[data-log]")?.dataset.log;
  if (!open || open === address) return;
  [address, offset, isComplete, decoder, text.data, log.hidden] = [open, null, false, new TextDecoder(), "", false];
  follow();
}

log.replaceChildren(text);
log.scrollTop = log.scrollHeight;
document.addEventListener("visibilitychange", follow);
new MutationObserver(followOpenTab).observe(document.getElementById("live"), { subtree: true, childList: true, attributes: true });
follow();
followOpenTab();
