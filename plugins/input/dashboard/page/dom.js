// Names, reasons and records hold text from logs. All of it reaches the page as text nodes, never as HTML.

// These would change the order in which the text around them is shown, or hide in it.
const CONTROLS = /[\u0000-\u001f\u007f-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

export const printable = (text) =>
  text.replace(CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`);

// Arrays are flattened, and null, undefined and false are left out.
const nodesOf = (children) => children.flat(Infinity).filter((child) => child || child === 0)
  .map((child) => (child instanceof Node ? child : new Text(printable(String(child)))));

// `selector` is a tag and its classes, as in "p.muted". An object of attributes may come before the children.
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length > 0) made.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) made.setAttribute(name, value);
  }
  made.append(...nodesOf(children));
  return made;
}

const identity = (node) => `${node.nodeName} ${node.className ?? ""} ${node.dataset?.key ?? ""}`;

function update(old, fresh) {
  // Chart.js owns a canvas.
  if (old.isEqualNode(fresh) || old.nodeName === "CANVAS") return;
  if (old instanceof Text) return old.replaceData(0, old.length, fresh.data);
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old.nodeName === "INPUT" && old !== document.activeElement) old.value = fresh.value;
  updateChildren(old, [...fresh.childNodes]);
}

function updateChildren(parent, children) {
  const spare = new Map();
  for (const old of parent.childNodes) spare.set(identity(old), [...spare.get(identity(old)) ?? [], old]);
  const kept = children.map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  [...spare.values()].flat().forEach((old) => old.remove());
  kept.forEach((child, i) => parent.childNodes[i] === child || parent.insertBefore(child, parent.childNodes[i] ?? null));
}

// Changes only what differs, so that the reader keeps the selection and the focus. Siblings are told apart by their tag,
// their classes and their data-key.
export function show(parent, ...children) {
  const focused = document.activeElement;
  updateChildren(parent, nodesOf(children));
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
