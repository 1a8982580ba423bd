/** An element. Strings among the children become text, so no name from a report is ever parsed as markup. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
}

/** Like `fill`, but the keyboard's focus and sideways scrolling stay where they were. */
export function refill(element, ...children) {
  const stops = () => [...element.querySelectorAll("a, button, input, select, [tabindex]")];
  const scrollers = () => [...element.querySelectorAll(".scroller")];
  const focused = stops().indexOf(document.activeElement);
  const href = document.activeElement?.href;
  const offsets = scrollers().map((scroller) => scroller.scrollLeft);
  fill(element, children);
  scrollers().forEach((scroller, index) => (scroller.scrollLeft = offsets[index] ?? 0));
  if (focused < 0) return;
  const after = stops();
  const same = after[focused]?.href === href ? after[focused] : after.find((stop) => href && stop.href === href);
  (same ?? after[focused])?.focus({ preventScroll: true });
}
