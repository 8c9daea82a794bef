// One item on the whole screen, to zoom and pan, with a flip to the other.
const STEP = 1.5, LEAST = 0.25, MOST = 12;
const WIDEST = 900; // CSS pixels at a zoom of 1. They stay fixed, so the browser's zoom adds to ours.
const dialog = document.getElementById("viewer");
const places = new WeakMap(); // Where the reader was in each item
let items = [], current, zoom, width, pinch, drag;

export const isViewing = () => dialog.open;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addButton(parent, text, label, onclick) {
  const button = add(parent, "button", { type: "button", textContent: text, onclick });
  button.setAttribute("aria-label", label);
  return button;
}

const bar = add(dialog, "div", { className: "tools" });
const marks = add(bar, "div", { className: "marks" });
addButton(bar, "−", dialog.dataset.out, () => zoomBy(1 / STEP));
addButton(bar, "+", dialog.dataset.in, () => zoomBy(STEP));
addButton(bar, "✕", dialog.dataset.close, () => dialog.close());
const pane = add(dialog, "div", { className: "pane", tabIndex: 0 });
const sheet = add(pane, "div", { className: "sheet" });

function layOut() {
  // A picture grows wider than the screen. Text alone grows larger, and still wraps.
  const hasPictures = Boolean(sheet.querySelector("img"));
  sheet.style.width = `${hasPictures ? width * zoom : width}px`;
  sheet.style.fontSize = hasPictures ? "" : `${Math.sqrt(zoom)}em`;
  pane.classList.toggle("draggable", hasPictures);
}

// The point under the fingers, or else the middle, stays where it is.
function zoomBy(factor, x = innerWidth / 2, y = innerHeight / 2) {
  const before = sheet.getBoundingClientRect();
  zoom = Math.min(Math.max(zoom * factor, LEAST), MOST);
  layOut();
  const after = sheet.getBoundingClientRect();
  pane.scrollBy(
    after.left + ((x - before.left) / before.width) * after.width - x,
    after.top + ((y - before.top) / before.height) * after.height - y,
  );
}

// The small copy holds the place of the large one, which loads once it is near the screen.
function enlarge(link, small) {
  const large = Object.assign(new Image(), { loading: "lazy", alt: small.alt, draggable: false });
  if (small.naturalWidth) large.style.aspectRatio = `${small.naturalWidth} / ${small.naturalHeight}`;
  large.style.backgroundImage = `url("${small.src}")`;
  large.src = link.href;
  return large;
}

function remember() {
  if (current) places.set(current, { zoom, left: pane.scrollLeft, top: pane.scrollTop });
}

function view(item) {
  const content = item.querySelector(".content");
  const pictureOf = part => part.matches(".picture") && enlarge(part, part.firstElementChild);
  sheet.replaceChildren(...[...content.children].map(part => pictureOf(part) || part.cloneNode(true)));
  sheet.dir = content.dir;
  current = item;
  dialog.setAttribute("aria-label", item.getAttribute("aria-label"));
  items.forEach((other, k) => marks.children[k].setAttribute("aria-pressed", other === item));
  const place = places.get(item) ?? { zoom: 1, left: 0, top: 0 };
  zoom = place.zoom;
  layOut();
  pane.scrollTo(place.left, place.top);
  pane.focus();
}

function fit() {
  width = Math.min(pane.clientWidth, WIDEST);
}

function open(item, picture) {
  items = [...document.querySelectorAll("main .item")];
  marks.replaceChildren();
  for (const other of items) {
    addButton(marks, other.dataset.mark, other.getAttribute("aria-label"), () => view(other));
  }
  dialog.showModal();
  fit();
  view(item);
  const pictures = [...item.querySelectorAll(".picture")];
  if (picture && pictures.length > 1) sheet.querySelectorAll("img")[pictures.indexOf(picture)].scrollIntoView();
}

document.addEventListener("click", event => {
  const link = event.target.closest(".picture, .enlarge");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  open(link.closest(".item"), link.closest(".picture"));
});

dialog.addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "+" || event.key === "=") zoomBy(STEP);
  if (event.key === "-") zoomBy(1 / STEP);
  if (event.code === "KeyF") view(items[(items.indexOf(current) + 1) % items.length]);
});
dialog.addEventListener("close", () => sheet.replaceChildren());
for (const kind of ["click", "keydown"]) dialog.addEventListener(kind, remember, true);
screen.orientation?.addEventListener("change", () => setTimeout(() => dialog.open && (fit(), layOut()), 200));

pane.addEventListener("dblclick", event => {
  if (event.target.matches("img")) zoomBy(zoom < STEP ** 2 ? STEP ** 2 : 1 / zoom, event.clientX, event.clientY);
});

// A mouse drags. A finger pans by the browser's own scrolling, and two fingers zoom.
pane.addEventListener("pointerdown", event => {
  drag = event.pointerType === "mouse" && event.target.matches("img") ? event : null;
});
pane.addEventListener("pointermove", event => {
  if (!drag || !event.buttons) return;
  pane.scrollBy(drag.clientX - event.clientX, drag.clientY - event.clientY);
  drag = event;
});
pane.addEventListener("touchstart", () => (pinch = null), { passive: true });
pane.addEventListener("touchmove", event => {
  if (event.touches.length !== 2) return;
  if (event.cancelable) event.preventDefault();
  const [a, b] = event.touches;
  const apart = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  if (pinch) zoomBy(apart / pinch, (a.clientX + b.clientX) / 2, (a.clientY + b.clientY) / 2);
  pinch = apart;
}, { passive: false });
