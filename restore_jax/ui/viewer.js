// Gradio runs this with `element`, `props`, `watch` and `trigger`. Names are only ever set as text.
const [stage, pair, before, after, message, caption, slider, zoom] =
  [".stage", ".pair", ".before", ".after", ".message", ".caption", "input", ".zoom"]
    .map(selector => element.querySelector(selector));

function show() {
  const view = props.value ?? {};
  stage.classList.toggle("empty", !view.after);
  stage.classList.toggle("zoomed", !!view.box);
  zoom.ariaPressed = String(!!view.box);
  zoom.disabled = !view.after;
  message.textContent = view.problem ?? (view.after ? "" : "Drop photos here, or click to choose");
  caption.textContent = view.caption ?? "";
  if (!view.after) return;
  [before.src, after.src] = [view.before, view.after];
  const [height, width] = view.box?.slice(2) ?? view.size;
  pair.style.cssText = `aspect-ratio: ${width} / ${height}; width: ` + (view.box
    ? `${width / devicePixelRatio}px` : `min(100cqw, 100cqh * ${width / height})`);
}

// At 100%, a pixel of the photo is a pixel of the screen. `y` and `x` are fractions of the photo.
function look(zoomed, y = 0.5, x = 0.5) {
  const [height, width] = [stage.clientHeight, stage.clientWidth].map(n => n * devicePixelRatio);
  trigger("select", { zoomed, y, x, height, width });
}
window.limpidLooked = () => trigger("input");

function divide(percent) {
  slider.value = percent;
  stage.style.setProperty("--at", `${slider.value}%`);
}

function fractions({ clientY, clientX }) {
  const { top, left, height, width } = pair.getBoundingClientRect();
  return [(clientY - top) / height, (clientX - left) / width];
}

// Dragging moves the divider, or at 100% the photo, unless it starts on the divider.
pair.onpointerdown = down => {
  const { box, size } = props.value, pans = box && !down.target.matches(".line");
  const moved = event => [event.clientY - down.clientY, event.clientX - down.clientX];
  pair.setPointerCapture(down.pointerId);
  pair.onpointermove = event => pans
    ? pair.style.translate = moved(event).reverse().map(n => `${n}px`).join(" ")
    : divide(100 * fractions(event)[1]);
  pair.onpointerup = pair.onpointercancel = event => {
    pair.onpointermove = pair.onpointerup = pair.onpointercancel = null;
    if (!pans || !moved(event).some(Boolean)) return;
    look(true, ...moved(event).map((n, i) => (box[i] + box[i + 2] / 2 - n * devicePixelRatio) / size[i]));
    setTimeout(() => pair.style.translate = "", 400);  // At an edge, the view may not change.
  };
};
pair.ondblclick = event => look(!props.value.box, ...fractions(event));
zoom.onclick = () => look(!props.value.box);
slider.oninput = () => divide(slider.value);

// The whole stage is a drop zone, as the browser would otherwise leave the page to show the file.
const picker = () => document.querySelector("#drop input[type=file]");
stage.onclick = () => props.value?.after || picker()?.click();
stage.ondragover = event => event.preventDefault();
stage.ondrop = event => {
  event.preventDefault();
  Object.assign(picker(), { files: event.dataTransfer.files })
    .dispatchEvent(new Event("change", { bubbles: true }));
};

watch("value", show);
show();
