// Drag a rectangle on a picture. Its layer's `viewBox` is in the pixels of the source.

const LEAST_DRAG = 6; // pixels on screen; anything less is a click

/** Calls `chosen(layer, "x,y,width,height")` after each drag. */
export function watchDrags(chosen) {
  addEventListener("pointerdown", (down) => {
    const layer = down.target.closest("svg.draggable");
    if (!layer || down.button !== 0) return;
    down.preventDefault();
    layer.setPointerCapture(down.pointerId);
    const rectangle = document.createElementNS(layer.namespaceURI, "rect");
    const start = pointOn(layer, down);
    layer.append(rectangle);

    layer.onpointermove = (move) => {
      const box = boxBetween(start, pointOn(layer, move));
      for (const [name, value] of Object.entries(box)) rectangle.setAttribute(name, value);
    };
    layer.onpointerup = layer.onpointercancel = (up) => {
      layer.onpointermove = layer.onpointerup = layer.onpointercancel = null;
      rectangle.remove();
      const moved = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY);
      if (up.type === "pointercancel" || moved < LEAST_DRAG) return;
      chosen(layer, Object.values(boxBetween(start, pointOn(layer, up))).join());
    };
  });
}

function pointOn(layer, event) {
  const point = new DOMPoint(event.clientX, event.clientY);
  const { x, y } = point.matrixTransform(layer.getScreenCTM().inverse());
  const bounds = layer.viewBox.baseVal;
  const within = (value, least, length) => Math.round(Math.min(Math.max(value, least), least + length));
  return { x: within(x, bounds.x, bounds.width), y: within(y, bounds.y, bounds.height) };
}

function boxBetween(first, second) {
  return {
    x: Math.min(first.x, second.x),
    y: Math.min(first.y, second.y),
    width: Math.abs(first.x - second.x),
    height: Math.abs(first.y - second.y),
  };
}
