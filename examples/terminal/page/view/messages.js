// Draws the open conversation's questions and answers.

import { pendingQuestion, phase, state } from "../model/state.js";
import { drawBlocks } from "./blocks.js";
import { byId, el, icon, keyedList, setText, whenChanged } from "./dom.js";
import { t } from "./words.js";

/** After this many heartbeats with nothing between them, the page says that it is still waiting. */
const slowAfterHeartbeats = 2;

export function drawMessages() {
  const { chat, session, problems } = state;
  const current = phase();
  const messages = session ? shownMessages() : [];
  byId("welcome").hidden = current !== "ready" || messages.length > 0;
  byId("loading").hidden = current !== "loading" || messages.length > 0 || "chat" in problems;
  byId("earlier").hidden = !chat.before;
  byId("ask-again").hidden = current !== "ready" || !["failed", "cancelled", "unanswered"].includes(messages.at(-1)?.status);
  drawList(messages);
}

/** Returns the messages, with the question in the outbox, and with a stand-in for each missing answer. */
function shownMessages() {
  const { messages } = state.chat;
  const standIn = (question, status) => ({ id: `answer to ${question.id}`, role: "assistant", status, text: "", tools: [] });
  const shown = messages.flatMap((message, i) =>
    message.role === "user" && messages[i + 1]?.role !== "assistant" ? [message, standIn(message, "unanswered")] : [message]);
  const pending = pendingQuestion();
  return pending ? [...shown, { ...pending, role: "user" }, standIn(pending, "sending")] : shown;
}

const drawList = keyedList(byId("messages"), ({ id, role, text }) =>
  role === "user" ? { node: el("p", { class: "question", dir: "auto" }, text), draw() {} } : answerView(id));

function answerView(id) {
  const [tools, text, blocks] = [el("div", { class: "tools" }), el("div", { class: "text", dir: "auto" }), el("div", { class: "blocks" })];
  const status = el("p", { class: "status" });
  const buttons = Object.entries({ voteUp: 1, voteDown: -1 }).map(([name, rating]) =>
    el("button", { class: `quiet square ${name}`, value: rating, "data-answer": id, "data-label": name, title: t(name), "aria-label": t(name) },
      icon("thumb")));
  const votes = el("div", { class: "votes" }, buttons);
  const node = el("article", { class: "answer" }, tools, text, blocks, status, votes);

  const drawTools = whenChanged((calls) => tools.replaceChildren(...calls.map(toolChip)));
  const drawText = whenChanged((markdown, rendered) => fillText(text, markdown, rendered));
  const drawFigures = whenChanged((list = []) => blocks.replaceChildren(...drawBlocks(list)));
  const drawFooter = whenChanged((answerStatus, statusText, rating) => {
    node.dataset.status = answerStatus;
    node.ariaBusy = String(answerStatus === "streaming");
    setText(status, statusText);
    votes.hidden = answerStatus !== "completed";
    for (const button of buttons) button.ariaPressed = String(Number(button.value) === rating);
  });

  function draw(answer) {
    drawTools(answer.tools, state.locale);
    drawText(answer.text, answer.rendered);
    drawFigures(answer.blocks);
    drawFooter(answer.status, statusText(answer), state.local.votes[id]);
  }
  return { node, draw };
}

const toolChip = ({ name, done }) => el("span", { class: done ? "tool done" : "tool running" }, t(`tool.${name}`) ?? t("tool"));

function statusText({ status, text, idleHeartbeats }) {
  if (status !== "streaming") return t(`status.${status}`);
  if (state.problems.chat) return t("status.reconnecting");
  if (idleHeartbeats > slowAfterHeartbeats) return t("status.slow");
  return text === "" ? t("status.thinking") : "";
}

// This is the only place where a string becomes markup, and the page's Content-Security-Policy
// allows no other. The string comes from markdown.HTML, which escapes any HTML in an answer.
const rules = { createHTML: (html) => html };
const answerPolicy = window.trustedTypes?.createPolicy("answer", rules) ?? rules;

/** While an answer is typed, its HTML lags a little. The rest is added to its last line as plain text. */
function fillText(node, markdown, { html, length } = { html: "", length: 0 }) {
  node.innerHTML = answerPolicy.createHTML(html.trimEnd());
  const lastLine = [...node.querySelectorAll("p, li, td, th, pre, h1, h2, h3, h4, h5, h6")].at(-1) ?? node;
  // Rendering drops a final space, line break or cell border. The rest needs it, or two figures would join.
  const shownLength = markdown.slice(0, length).replace(/[\s|]+$/, "").length;
  if (length < markdown.length) lastLine.append(el("span", { class: "unrendered" }, markdown.slice(shownLength)));
  for (const link of node.querySelectorAll("a")) link.target = "_blank";
}
