// Keeps the page up to date. Only what has changed is replaced, so the focus stays where it is.
"use strict";

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || !old.attributes) return old.replaceWith(fresh);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, k) => (olds[k] ? patch(olds[k], child) : old.append(child)));
  for (const child of olds.slice(freshes.length)) child.remove();
}

async function refresh() {
  const address = new URL(location);
  address.searchParams.set("at", new URL("../../", location)); // The server can't see a proxy.
  const response = await fetch(address, { signal: AbortSignal.timeout?.(30000) });
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  patch(document.querySelector("main"), page.querySelector("main"));
}

async function keepFresh() {
  try {
    if (!document.hidden) await refresh();
  } catch {
    document.getElementById("notice").textContent =
      "The study can't be reached, so this page is out of date.";
  }
  setTimeout(keepFresh, document.querySelector(".fitting") ? 1000 : 5000);
}

keepFresh();
