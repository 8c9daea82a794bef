// Keeps the page up to date. A part that the reader is in, or that has not changed, stays.
"use strict";

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  for (const fresh of page.querySelectorAll("main > [id]")) {
    const old = document.getElementById(fresh.id);
    if (old.innerHTML === fresh.innerHTML || old.querySelector(":focus-visible")) continue;
    old.replaceChildren(...fresh.childNodes);
  }
}

async function keepFresh() {
  try {
    if (!document.hidden) await refresh();
  } catch {
    document.getElementById("notice").textContent =
      "The study can't be reached, so this page is out of date.";
  }
  setTimeout(keepFresh, 5000);
}

setTimeout(keepFresh, 5000);
