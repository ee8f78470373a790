// Every page works without this script. It keeps a page up to date, searches
// while you type, and copies remedies.

const refreshMillis = 2000;
const typingMillis = 150;
const copiedMillis = 1500;

/** The timer of the next refresh. */
let timer = 0;
/** Counts refreshes, so that a late answer cannot replace a newer one. */
let refreshes = 0;

/** @param {number} millis */
function refreshIn(millis) {
  clearTimeout(timer);
  timer = setTimeout(refresh, millis);
}

async function refresh() {
  const number = ++refreshes;
  const main = document.querySelector("main");
  const offline = document.getElementById("offline");
  if (!main || !offline || !main.hasAttribute("data-live")) {
    return;
  }
  if (!document.hidden) {
    const page = await fetchPage();
    if (number !== refreshes) {
      return;
    }
    const fresh = page?.querySelector("main");
    offline.hidden = Boolean(fresh);
    if (page && fresh) {
      document.title = page.title;
      keepingFocus(() => patch(main, fresh));
    }
  }
  refreshIn(refreshMillis);
}

/** Returns null if ctcast does not answer. */
async function fetchPage() {
  try {
    const response = await fetch(location.href);
    return new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return null;
  }
}

/**
 * Moves the focus along with its link, if a change puts another row in that place.
 * @param {() => void} change
 */
function keepingFocus(change) {
  const focused = document.activeElement;
  const target = focused?.getAttribute("href");
  change();
  if (target && document.activeElement?.getAttribute("href") !== target) {
    const links = [...document.querySelectorAll("a")];
    links.findLast((link) => link.getAttribute("href") === target)?.focus({ preventScroll: true });
  }
}

/**
 * Makes a node look like another. It keeps every node that it can, and with
 * them the focus, the selection, typed text and the scroll position.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) {
    return;
  }
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === null && name !== "open") {
      old.removeAttribute(name);
    } else if (value !== null && value !== old.getAttribute(name)) {
      old.setAttribute(name, value);
    }
  }
  const unused = [...old.childNodes];
  for (const child of [...fresh.childNodes]) {
    // Only an id is worth a search: it marks a part that may have moved.
    const reach = identity(child) !== child.nodeName ? unused : unused.slice(0, 1);
    const match = reach.findIndex((candidate) => identity(candidate) === identity(child));
    if (match < 0) {
      old.insertBefore(child, unused[0] ?? null);
      continue;
    }
    for (const skipped of unused.splice(0, match)) {
      skipped.remove();
    }
    patch(/** @type {ChildNode} */ (unused.shift()), child);
  }
  for (const rest of unused) {
    rest.remove();
  }
}

/** @param {Node} node */
function identity(node) {
  const id = node instanceof Element && node.getAttribute("id");
  return id ? `${node.nodeName}=${id}` : node.nodeName;
}

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === "search") {
    const url = new URL(location.href);
    url.searchParams.set(target.name, target.value);
    url.searchParams.delete("page");
    history.replaceState(null, "", url);
    refreshIn(typingMillis);
  }
});

document.addEventListener("keydown", (event) => {
  const field = document.querySelector("main input:not([type=hidden])");
  const typing = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (event.key === "/" && !typing && !event.ctrlKey && !event.metaKey && field instanceof HTMLInputElement) {
    event.preventDefault();
    field.focus();
    field.select();
  }
});

document.addEventListener("click", async ({ target }) => {
  if (target instanceof HTMLButtonElement && target.hasAttribute("data-copy")) {
    await navigator.clipboard.writeText(target.previousElementSibling?.textContent ?? "");
    target.textContent = "Copied";
    refreshIn(copiedMillis);
  }
});

refreshIn(refreshMillis);
