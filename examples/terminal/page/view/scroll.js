// Keeps the conversation scrolled to what the trader is reading.

import { byId } from "./dom.js";

/** Calls draw, and follows an answer as it grows, unless the trader has scrolled away from the end. */
export function keepingScrollPosition(draw) {
  const [scroller, list] = [byId("scroller"), byId("messages")];
  const margin = 80;
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  const wasAtEnd = fromEnd - scroller.clientHeight < margin;
  const overflow = () => scroller.scrollHeight - scroller.clientHeight; // a banner changes it too
  const [overflowBefore, first, last] = [overflow(), list.firstChild, list.lastChild];
  draw();

  if (list.lastChild?.dataset.status === "sending" && list.lastChild !== last) {
    scroller.scrollTop = scroller.scrollHeight;
  } else if (first?.isConnected && list.firstChild !== first) {
    scroller.scrollTop = scroller.scrollHeight - fromEnd; // earlier messages were added above
  } else if (wasAtEnd && list.lastChild && overflow() !== overflowBefore) {
    // Tall blocks must not push the text that is being read out of sight.
    const hasBlocks = list.lastChild.querySelector(".block");
    scroller.scrollTop = hasBlocks ? Math.max(scroller.scrollTop, list.lastChild.offsetTop - margin) : scroller.scrollHeight;
  }
}
