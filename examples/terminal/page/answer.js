// One answer on the page, whether it is streamed or from history.

import { call, path } from "./api.js";
import { drawBlocks } from "./blocks.js";
import { el, icon } from "./dom.js";
import { t } from "./words.js";

export class Answer {
  #tools = el("div", { class: "tools" });
  #text = el("p", { class: "text", dir: "auto" });
  #blocks = el("div", { class: "blocks" });
  #status = el("p", { class: "status" });
  #onError;

  node = el("article", { class: "answer", "data-state": "running", "aria-busy": "true" },
    this.#tools, this.#text, this.#blocks, this.#status);
  finished = false;

  constructor(onError) {
    this.#onError = onError;
  }

  /** Shows one of the SDK's events, as package events marshals them. */
  apply(event) {
    switch (event.type) {
      case "queued":
      case "started":
      case "gap":
        return this.say(event.type);
      case "tool.started":
        return this.#addTool(event.tool);
      case "tool.completed":
        return (this.#runningTool(event.tool) ?? this.#addTool(event.tool)).classList.replace("running", "done");
      case "delta":
        this.say();
        return this.#text.append(event.text);
      case "replace":
        return this.#text.replaceChildren(event.text);
      case "blocks":
        return this.#blocks.replaceChildren(...drawBlocks(event.blocks));
      case "completed":
        if (event.messageId) this.node.append(this.#votes(event.messageId));
        return this.finish("completed");
      case "failed":
      case "cancelled":
        return this.finish(event.type);
    }
  }

  say(key) {
    this.#status.textContent = t(key) ?? "";
  }

  finish(state) {
    this.finished = true;
    this.node.dataset.state = state;
    this.node.ariaBusy = "false";
    this.say(state);
  }

  #addTool(name) {
    const chip = el("span", { class: "tool running", "data-tool": name }, t(`tool.${name}`) ?? t("tool"));
    return this.#tools.appendChild(chip);
  }

  #runningTool(name) {
    return [...this.#tools.querySelectorAll(".running")].find((chip) => chip.dataset.tool === name);
  }

  // The module does not tell a trader how they voted, so the tab remembers it.
  #votes(messageId) {
    const key = `vote:${messageId}`;
    const show = () => buttons.forEach((b) => (b.ariaPressed = String(b.value === sessionStorage.getItem(key))));
    const vote = async (rating) => {
      buttons.forEach((b) => (b.disabled = true));
      try {
        await call("POST", path`messages/${messageId}/feedback`, { rating });
        sessionStorage.setItem(key, rating);
      } catch (error) {
        this.#onError(error);
      }
      buttons.forEach((b) => (b.disabled = false));
      show();
    };
    const buttons = Object.entries({ voteUp: 1, voteDown: -1 }).map(([name, rating]) => {
      const button = el("button", { class: `quiet square ${name}`, value: rating, title: t(name), "aria-label": t(name) }, icon("thumb"));
      button.onclick = () => vote(rating);
      return button;
    });
    show();
    return el("div", { class: "votes" }, buttons);
  }
}
