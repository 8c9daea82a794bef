// Keys, and the next pair without a page load. The forms work without any of this.
"use strict";

const find = selector => document.querySelector(selector);
let waiting = false;

function loadComingPhotos() {
  for (const address of find("[data-coming]")?.dataset.coming.split(" ") ?? []) {
    if (address) new Image().src = address;
  }
}

function show(page, address) {
  find("main").replaceWith(page.querySelector("main"));
  document.title = page.title;
  history.replaceState(null, "", address);
  scrollTo(0, 0);
  // The focus must not stay on Skip or Undo, where Enter would press it again.
  find("h1").focus({ preventScroll: true });
  find("#spoken").textContent = `${page.title}. ${find("#notice").textContent}`;
  loadComingPhotos();
}

async function send(form, button) {
  const body = new URLSearchParams(new FormData(form));
  body.set(button.name, button.value);
  const options = { method: "POST", body, headers: { "X-Script": "1" } };
  const response = await fetch(form.action, { ...options, signal: AbortSignal.timeout?.(30000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.querySelector("#spoken")) return show(page, form.action);
  const words = [page.querySelector("main h1"), page.querySelector("main p")];
  find("#notice").textContent = words.map(part => part.textContent).join(". ");
}

document.addEventListener("submit", async event => {
  const button = event.submitter;
  if (!button) return;
  event.preventDefault();
  if (waiting) return;
  waiting = true;
  button.classList.add("pressed");
  try {
    await send(event.target, button);
  } catch {
    find("#notice").textContent =
      "The study can't be reached, so that may not be saved. Check your connection, and try again.";
  } finally {
    waiting = false;
    button.classList.remove("pressed");
  }
});

// The second half of a double click would answer the next pair unseen.
document.addEventListener("click", event => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

document.addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.repeat) {
    if (event.key === "Enter") event.preventDefault();
    return;
  }
  // On a keyboard of another script, a letter is known by its place.
  const key = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "");
  const button = find(`[aria-keyshortcuts~="${CSS.escape(key)}" i]`);
  if (button) {
    event.preventDefault();
    button.click();
  }
});

document.documentElement.classList.add("keys");
loadComingPhotos();
