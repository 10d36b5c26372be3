// Keeps a page current. All markup comes from the server, which escapes it; none is built here.

/** Edits in a worktree and the passing of time write no ledger, so they need a timer. */
const TIMER_MS = 5000;
/** The least pause between two reads, so that busy agents cannot keep the server busy too. */
const PAUSE_MS = 200;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const status = /** @type {HTMLElement} */ (document.querySelector("#status"));
const filter = /** @type {HTMLInputElement | null} */ (document.querySelector("#filter"));

/** @type {EventSource | undefined} */
let events;
let reading = false;
let stale = false;

/** @param {string} address */
async function read(address) {
  const response = await fetch(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const content = page.querySelector("main");
  if (!content) throw new Error(`the server answered ${response.status}`);
  return { title: page.title, content };
}

/**
 * Makes `old` look like `fresh`, keeping its nodes, so that focus, selection and open details last.
 * @param {Element} old
 * @param {Element} fresh
 */
function patch(old, fresh) {
  if (old.hasAttribute("data-source") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const named = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  const unnamed = [...old.childNodes].filter((child) => !(child instanceof Element && child.id));
  const children = [...fresh.childNodes].map((child) => {
    const twin = child instanceof Element && child.id ? named.get(child.id) : unnamed.shift();
    if (twin instanceof Element && child instanceof Element && twin.tagName === child.tagName) {
      patch(twin, child);
      return twin;
    }
    return twin?.isEqualNode(child) ? twin : child;
  });
  const kept = new Set(children);
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  children.forEach((child, place) => {
    if (old.childNodes[place] !== child) old.insertBefore(child, old.childNodes[place] ?? null);
  });
}

/** @param {boolean} live */
function report(live) {
  const words = live ? "Live" : "Disconnected";
  if (status.textContent !== words) status.textContent = words;
  status.className = live ? "good" : "bad";
}

async function update() {
  stale = true;
  if (reading) return;
  reading = true;
  while (stale && !document.hidden) {
    stale = false;
    try {
      const { title, content } = await read(location.href);
      const focused = document.activeElement;
      patch(main, content);
      document.title = title;
      // Moving a node takes its focus, and a card that changes section is a new node.
      if (focused instanceof HTMLElement && focused !== document.activeElement) {
        (document.getElementById(focused.id) ?? focused).focus({ preventScroll: true });
      }
      report(true);
    } catch {
      report(false);
    }
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  reading = false;
}

/** Browsers allow six connections to a host, so a hidden tab gives its one back. */
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource(`/events${location.search}`);
  events.onmessage = update;
  events.onerror = () => report(false);
}

/** @param {Event} event */
async function loadDiff({ target }) {
  if (!(target instanceof HTMLDetailsElement && target.open)) return;
  const diff = target.querySelector("[data-source]:not(.loaded)");
  try {
    diff?.replaceChildren(...(await read(diff.getAttribute("data-source") ?? "")).content.childNodes);
    diff?.classList.add("loaded");
  } catch {
    report(false);
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === filter) {
    if (event.key === "Escape") filter?.blur();
    if (event.key !== "ArrowDown" && event.key !== "Enter") return;
    event.preventDefault();
    /** @type {HTMLElement | null} */ (main.querySelector(".card"))?.focus();
  } else if (event.key === "/" && filter) {
    event.preventDefault();
    filter.select();
  } else if (event.key === "j" || event.key === "k") {
    const stops = /** @type {HTMLElement[]} */ ([...main.querySelectorAll(".card, summary")]);
    const here = stops.findIndex((stop) => stop === document.activeElement);
    stops[Math.max(0, here + (event.key === "j" ? 1 : -1))]?.focus();
  }
}

filter?.addEventListener("input", () => {
  const address = new URL(location.href);
  address.searchParams.set("q", filter.value);
  history.replaceState(null, "", address);
  void update();
});
document.addEventListener("keydown", onKey);
document.addEventListener("toggle", loadDiff, { capture: true });
document.addEventListener("visibilitychange", listen);
setInterval(update, TIMER_MS);
listen();
