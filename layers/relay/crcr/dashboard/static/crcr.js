// Keeps the page current. Only what differs is touched, so the reader keeps their place, focus and typing.
"use strict";

const INTERVAL_MS = 4000;
let etag = document.currentScript.dataset.etag;
let isAsking = false;

function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    // Whether a section is open is the reader's choice.
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const ids = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();

  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = child.id ? [...old.children].find((each) => each.id === child.id) : next;
    if (!twin || twin.nodeName !== child.nodeName || twin.id !== child.id) {
      old.insertBefore(child, next);
      continue;
    }
    // What stands in between is dropped or made again: moving the twin would take the focus from it.
    while (next && next !== twin) {
      const passed = next;
      next = next.nextSibling;
      passed.remove();
    }
    morph(twin, child);
    next = twin.nextSibling;
  }
  while (next) {
    const extra = next;
    next = next.nextSibling;
    extra.remove();
  }
}

// Not every browser anchors the scroll, and none knows which element the reader is at.
function keepingPlace(change) {
  const topOf = (element) => element.getBoundingClientRect().top;
  const candidates = [document.activeElement, ...document.querySelectorAll("main [id]")];
  const inView = candidates.filter((each) => each.closest("main") && topOf(each) > 0 && topOf(each) < innerHeight);
  const places = scrollY > 0 ? inView.map((each) => [each, topOf(each)]) : [];
  change();
  const [anchor, top] = places.find(([each]) => each.isConnected) ?? [];
  if (anchor) scrollBy(0, topOf(anchor) - top);
}

async function refresh() {
  if (document.hidden || isAsking) return;
  isAsking = true;
  let isStale = true;
  try {
    const options = { headers: { "If-None-Match": etag }, cache: "no-store", signal: AbortSignal.timeout(20000) };
    const answer = await fetch(location.href, options);
    if (answer.status !== 304 && answer.status < 500 && answer.status !== 429) {
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      // The whole of it, since the answer may now be a refusal or the page to sign in.
      keepingPlace(() => morph(document.getElementById("main"), page.getElementById("main")));
      etag = answer.headers.get("ETag") ?? "none";
    }
    isStale = answer.status >= 500 || answer.status === 429;
  } catch {
    // The note below says so, and the next poll tries again.
  }
  document.getElementById("stale").hidden = !isStale;
  isAsking = false;
}

setInterval(refresh, INTERVAL_MS);
document.addEventListener("visibilitychange", refresh);
