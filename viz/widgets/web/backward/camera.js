// Pan and zoom. The picture is never laid out again: the camera only moves it behind a window.

import { button, clamp, html } from "../dom.js";

const READABLE = 0.9; // a step shrinks the picture no further than this
const OUTLINE = 0.5; // but the opening one goes down to this, if it can then show the whole
const MARGIN = 16;
const SLACK = 100; // a badge grows after it is measured
const FOOT = 38; // keeps a followed box clear of the zoom buttons
const MANY_PARTS = 400; // boxes and edges; with more, painting them all would slow each step
const DRAG_PIXELS = 4; // a shorter drag is a click

/** `onClick(element)` hears of clicks that were not drags, and `onVisible()` of the first layout. */
export function createCamera(picture, { onClick, onVisible }) {
  const { width, height } = picture.viewBox.baseVal;
  picture.setAttribute("width", width);
  picture.setAttribute("height", height);
  const stage = html("div.mg-stage", picture);
  const view = html("div.mg-view", stage);
  let [x, y, scale] = [0, 0, 1];
  let [viewWidth, viewHeight] = [0, 0];
  let [followed, isOpening] = [[], false];
  const isLarge = picture.querySelectorAll(".graph > g").length > MANY_PARTS;
  let parts = []; // of a large picture, each with its bounds in the picture's own pixels

  function measureParts() {
    const frame = picture.getBoundingClientRect();
    parts = [...picture.querySelectorAll(".graph > g")].map((part) => {
      const box = part.getBoundingClientRect();
      const sides = [box.x - frame.x, box.y - frame.y, box.width, box.height];
      return { part, box: new DOMRect(...sides.map((side) => (side * width) / frame.width)) };
    });
  }

  function hideWhatIsOutOfSight() {
    for (const { part, box } of parts) {
      const across = x + box.right * scale > -SLACK && x + box.left * scale < viewWidth + SLACK;
      const down = y + box.bottom * scale > -SLACK && y + box.top * scale < viewHeight + SLACK;
      part.classList.toggle("mg-unseen", !(across && down));
    }
  }

  const fitting = () =>
    Math.min((viewWidth - 2 * MARGIN) / width, (viewHeight - 2 * MARGIN) / height);

  // A picture smaller than the window is centred, and a larger one cannot be dragged out of it.
  function limit(offset, size, room) {
    if (size + 2 * MARGIN <= room) return (room - size) / 2;
    return clamp(offset, room - size - FOOT, 2 * MARGIN);
  }

  function place(glide = false) {
    x = limit(x, width * scale, viewWidth);
    y = limit(y, height * scale, viewHeight);
    stage.classList.toggle("mg-glide", glide && !isLarge);
    hideWhatIsOutOfSight();
    const beyond = { left: -x, right: x + width * scale - viewWidth };
    Object.assign(beyond, { top: -y, bottom: y + height * scale - viewHeight });
    view.dataset.more = Object.keys(beyond).filter((side) => beyond[side] > MARGIN).join(" ");
    stage.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }

  function zoom(factor, aboutX = viewWidth / 2, aboutY = viewHeight / 2) {
    const ratio = clamp(scale * factor, Math.min(fitting(), 0.5), 3) / scale;
    x = aboutX - (aboutX - x) * ratio;
    y = aboutY - (aboutY - y) * ratio;
    scale *= ratio;
    place();
  }

  const readable = () => clamp(fitting(), READABLE, 1.15);
  const usual = () => (isOpening && fitting() >= OUTLINE ? Math.min(fitting(), 1.15) : readable());

  /** Go to a step's elements. A zoom that the reader chose stays. */
  function follow(elements, opening) {
    const isUsual = scale === usual();
    [followed, isOpening] = [elements, opening];
    if (isUsual) scale = usual();
    reveal(elements);
  }

  /** Pan as little as will show these elements. One too far from the first is left out. */
  function reveal(elements, glide = true) {
    if (!viewWidth) return;
    const frame = picture.getBoundingClientRect();
    const ratio = (width * scale) / frame.width; // the last glide may be under way
    const boxes = elements.map((element) => element.getBoundingClientRect());
    const span = (a, b, low, high) => (Math.max(a[high], b[high]) - Math.min(a[low], b[low])) * ratio;
    const isNear = (box, i) =>
      i === 0 ||
      (span(box, boxes[0], "left", "right") < viewWidth &&
        span(box, boxes[0], "top", "bottom") < viewHeight);
    for (const box of boxes.filter(isNear).reverse()) {
      x = Math.min(x, viewWidth - MARGIN - (box.right - frame.left) * ratio);
      x = Math.max(x, MARGIN - (box.left - frame.left) * ratio);
      y = Math.min(y, viewHeight - FOOT - (box.bottom - frame.top) * ratio);
      y = Math.max(y, MARGIN - (box.top - frame.top) * ratio);
    }
    place(glide);
  }

  function reset(newScale) {
    scale = newScale;
    reveal(followed, false);
  }

  function toggleOverview() {
    if (scale > fitting() + 0.001) zoom(fitting() / scale);
    else reset(readable());
  }

  // One pointer drags the picture. Two also zoom it, about the point between them. The browser
  // takes a single finger that goes up or down, to scroll the page (see `touch-action`).
  const pointers = new Map(); // where each one that is down was last seen
  let pressed; // the first one's event, for as long as it may turn out to be a click

  /** In the window's own pixels, which are not the screen's if the page scales the stepper. */
  function within({ clientX, clientY }) {
    const frame = view.getBoundingClientRect();
    const ratio = viewWidth / frame.width;
    return { x: (clientX - frame.left) * ratio, y: (clientY - frame.top) * ratio };
  }

  function grip() {
    const [a, b = a] = [...pointers.values()].map(within);
    const spread = Math.hypot(a.x - b.x, a.y - b.y);
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread };
  }

  view.onpointerdown = (event) => {
    if (event.button !== 0) return;
    pressed = pointers.size === 0 && event;
    pointers.set(event.pointerId, event);
    view.setPointerCapture(event.pointerId);
  };

  view.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    if (pressed && Math.hypot(event.x - pressed.x, event.y - pressed.y) <= DRAG_PIXELS) return;
    pressed = false;
    const before = grip();
    pointers.set(event.pointerId, event);
    const after = grip();
    x += after.x - before.x;
    y += after.y - before.y;
    if (before.spread && after.spread) zoom(after.spread / before.spread, after.x, after.y);
    else place();
  };

  view.onpointerup = view.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (pressed && event.type === "pointerup") onClick(pressed.target);
  };

  // A plain wheel scrolls the notebook. A trackpad's pinch arrives as a wheel with the control key.
  function onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const at = within(event);
    zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 150), at.x, at.y);
  }
  view.addEventListener("wheel", onWheel, { passive: false });

  // A notebook builds its outputs out of sight, so the window has no size at first.
  const observer = new ResizeObserver(() => {
    const { clientWidth, clientHeight } = view;
    if (!clientWidth || (clientWidth === viewWidth && clientHeight === viewHeight)) return;
    if (!viewWidth) onVisible();
    if (!viewWidth && isLarge) measureParts();
    [viewWidth, viewHeight] = [clientWidth, clientHeight];
    reset(usual());
  });
  observer.observe(view);

  const [zoomOut, zoomIn] = [() => zoom(0.8), () => zoom(1.25)];
  const tools = html(
    "div.mg-zoom",
    button("Zoom out", "−", zoomOut),
    button("Zoom in", "+", zoomIn),
    button("Fit the whole graph", "fit", toggleOverview),
  );
  const element = html("div.mg-camera", view, tools);
  return { element, follow, reveal, zoomIn, zoomOut, destroy: () => observer.disconnect() };
}
