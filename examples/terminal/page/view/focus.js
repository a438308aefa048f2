// Keeps the keyboard's focus on something that the trader can see.

import { byId } from "./dom.js";

export function focusInput() {
  if (byId("app").hidden) byId("code").focus();
  // On a touch screen, the input would raise the keyboard over the answer.
  else byId(matchMedia("(pointer: coarse)").matches ? "title" : "question").focus();
}

/** Calls draw, and moves the focus to the input if draw hides or removes the element that has it. */
export function keepingFocus(draw) {
  const focused = document.activeElement;
  draw();
  const current = document.activeElement === document.body ? focused : document.activeElement;
  if (!current.checkVisibility()) focusInput();
}

/** Makes Tab go round the controls of a container. */
export function keepTabInside(container, event) {
  const controls = [...container.querySelectorAll("a, button, select")].filter((control) => control.checkVisibility());
  if (event.shiftKey) controls.reverse();
  if (document.activeElement !== controls.at(-1)) return;
  event.preventDefault();
  controls[0].focus();
}
