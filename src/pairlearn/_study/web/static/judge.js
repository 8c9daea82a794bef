// Keys, the next pair without a page load, and guards against answers that were not meant.
// The forms work without any of this.
import { isViewing } from "./viewer.js";

const SETTLING = 250; // Milliseconds after a pair appears, in which nobody can have judged it
const RETRYING = 3000;
const find = selector => document.querySelector(selector);
const all = selector => [...document.querySelectorAll(selector)];
const pause = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));
const messages = find("#spoken").dataset;
const drafts = new Map(); // Comments that were typed at a pair, which Undo then left
let isSending = false;

function tell(text) {
  find("#notice").textContent = text;
}

function loads(picture) {
  if (picture.complete && picture.naturalWidth) return true;
  return new Promise(resolve => {
    picture.onload = () => resolve(true);
    picture.onerror = () => resolve(false);
    picture.src = picture.src; // One that has failed is asked for again.
  });
}

// A4, US Letter, or several pages in one strip. Cameras make none of these shapes.
function isPage(picture) {
  const shape = picture.naturalHeight / picture.naturalWidth;
  return shape > 2.3 || [Math.SQRT2, 11 / 8.5].some(paper => Math.abs(shape - paper) < 0.02);
}

function setLocked(buttons, isLocked) {
  for (const button of buttons) button.setAttribute("aria-disabled", isLocked);
}

// No button works at first, and an answer works only once every picture has been seen.
async function begin() {
  const [main, pictures, choices, others] = [find("main"), all("main img"), all(".choice"), all(".minor")];
  const notice = find("#notice").textContent;
  setLocked([...choices, ...others], true);
  pause(SETTLING).then(() => setLocked(others, false));
  main.classList.toggle("loading", pictures.length > 0);
  while (!(await Promise.all(pictures.map(loads))).every(Boolean)) {
    if (!main.isConnected) return;
    main.classList.add("failed");
    tell(messages.failed);
    await pause(RETRYING);
  }
  if (!main.isConnected) return;
  main.classList.remove("loading", "failed");
  if (pictures.length && pictures.every(isPage)) find(".cards").classList.add("pages");
  if ([messages.loading, messages.failed].includes(find("#notice").textContent)) tell(notice);
  for (const address of find("[data-coming]")?.dataset.coming.split(" ") ?? []) {
    if (address) new Image().src = address;
  }
  await pause(SETTLING);
  setLocked(choices, false);
}

function show(page, address) {
  const pair = () => find("[name=pair]")?.value;
  drafts.set(pair(), all("textarea").map(box => box.value));
  find("#viewer").close();
  find("main").replaceWith(page.querySelector("main"));
  all("textarea").forEach((box, k) => (box.value = drafts.get(pair())?.[k] ?? box.value));
  document.title = page.title;
  history.replaceState(null, "", address);
  scrollTo(0, 0);
  // The focus must not stay on Skip or Undo, where Enter would press it again.
  find("h1").focus({ preventScroll: true });
  find("#spoken").textContent = `${page.title}. ${find("#notice").textContent}`;
  begin();
}

async function send(form, button) {
  const body = new URLSearchParams(new FormData(form));
  body.set(button.name, button.value);
  const options = { method: "POST", body, headers: { "X-Script": "1" } };
  const response = await fetch(form.action, { ...options, signal: AbortSignal.timeout?.(30000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.querySelector("#spoken")) return show(page, form.action);
  const words = [page.querySelector("main h1"), page.querySelector("main p")];
  tell(words.map(part => part.textContent).join(". "));
}

document.addEventListener("submit", async event => {
  const button = event.submitter;
  if (!button) return;
  event.preventDefault();
  if (button.getAttribute("aria-disabled") === "true") {
    if (find(".loading")) tell(find(".failed") ? messages.failed : messages.loading);
    return;
  }
  if (isSending) return;
  isSending = true;
  button.classList.add("pressed");
  try {
    await send(event.target, button);
  } catch {
    tell(messages.offline);
  } finally {
    isSending = false;
    button.classList.remove("pressed");
  }
});

// The second half of a slow double click would answer the next pair unseen.
document.addEventListener("click", event => {
  if (event.detail > 1 && event.target.closest("main button")) event.preventDefault();
});

// With Shift an arrow selects text, and where something is wider than its window, it pans.
function arrowsAreTaken(event) {
  const isWide = part => part.scrollWidth > part.clientWidth + 1;
  const isZoomed = window.visualViewport?.scale > 1.01;
  return event.shiftKey || isZoomed || [document.documentElement, ...all("main .content")].some(isWide);
}

document.addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (isViewing() || event.target.closest("textarea")) return;
  if (event.key.startsWith("Arrow") && arrowsAreTaken(event)) return;
  if (event.repeat) {
    if (event.key === "Enter") event.preventDefault();
    return;
  }
  // On a keyboard of another script, a letter is known by its place.
  const key = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "");
  const button = find(`main [aria-keyshortcuts~="${CSS.escape(key)}" i]`);
  if (button) {
    event.preventDefault();
    button.click();
  }
});

document.documentElement.classList.add("scripted");
begin();
