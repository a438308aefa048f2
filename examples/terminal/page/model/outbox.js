// A question stays in the outbox until the module confirms it, even if the trader
// turns to another conversation, reloads, or has to sign in again. It keeps its id,
// so sending it again never starts a second run. If it is refused or taken back, its
// text returns to the input.

import { openStream } from "./api.js";
import { cancelRun, followStream, loadChat } from "./chat.js";
import { conversationChanged } from "./conversations.js";
import { newAnswer } from "./messages.js";
import { draft, newChat, pendingQuestion, phase, state, update } from "./state.js";
import { clearProblem, clearRefusals, run } from "./tasks.js";

/** crypto.randomUUID is missing on plain HTTP. */
const randomId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

export const setDraft = (text) => update(({ local, chat }) => (local.drafts[chat.id] = text));

export function askDraft() {
  const text = draft().trim();
  if (text === "" || phase() !== "ready") return;
  setDraft("");
  ask(text);
}

export const askAgain = () => ask(state.chat.messages.findLast(({ role }) => role === "user").text);

export function ask(text) {
  if (phase() !== "ready") return;
  const { chat, local } = state;
  const question = {
    id: randomId(),
    text,
    // The backend creates a conversation for an id that it does not know.
    chatId: chat.id || randomId(),
    isFirst: chat.id === "",
    // If this answer was stopped and is still running, naming it lets the backend cancel it.
    lastAnswerId: chat.messages.findLast(({ role }) => role === "assistant")?.id,
  };
  clearRefusals();
  update(() => {
    chat.id = question.chatId;
    chat.title ||= text;
    local.outbox[chat.id] = question;
  });
  send(question);
}

/** Sends the questions that were in the outbox before a reload or a sign-in. */
export const sendOutbox = () => Object.values(state.local.outbox).forEach(send);

/** Takes back the open conversation's question. A request that is on its way still ends, so that its run can be cancelled. */
export function withdraw() {
  const question = pendingQuestion();
  clearProblem(`send ${question.id}`);
  returnToDraft(question);
  if (!state.chat.loaded) loadChat();
}

const inOutbox = (question) => state.local.outbox[question.chatId] === question;

function send(question) {
  run(`send ${question.id}`, async (signal) => {
    let stream;
    try {
      if (inOutbox(question)) stream = await openStream(signal, "POST", "chat", requestBody(question));
    } catch (error) {
      if (signal.aborted || inOutbox(question)) throw error;
    }
    if (inOutbox(question)) confirmed(question, stream);
    else settleWithdrawn(question, stream);
  }, (code) => refused(question, code));
}

function requestBody({ id, text, chatId, isFirst, lastAnswerId }) {
  const earlier = lastAnswerId ? [{ id: lastAnswerId, role: "assistant", parts: [] }] : [];
  // This says that the conversation should exist, so that the backend does not replace a deleted one.
  const metadata = isFirst ? undefined : { conversationId: chatId };
  return { id: chatId, messages: [...earlier, { id, role: "user", metadata, parts: [{ type: "text", text }] }] };
}

function confirmed({ id, text, chatId }, stream) {
  const { chat, local } = state;
  const { conversationId, answerId } = stream;
  const isOpen = chat.id === chatId || chat.id === conversationId;
  // The messages on the page are sure to lack the question only if they were there when it was asked.
  const canAppend = chat.id === chatId && chat.loaded;
  update(() => {
    delete local.outbox[chatId];
    moveDraft(chatId, conversationId);
    if (isOpen) chat.id = conversationId;
    if (canAppend) chat.messages.push({ id, role: "user", text }, newAnswer(answerId));
  });
  if (canAppend) {
    followStream(stream);
  } else {
    stream.close();
    if (isOpen) loadChat();
  }
  conversationChanged(conversationId);
}

async function refused(question, code) {
  returnToDraft(question);
  if (state.chat.id !== question.chatId) return;
  if (code === "busy") {
    await loadChat(); // this follows the other answer to its end
    clearProblem(`send ${question.id}`);
  } else if (!state.chat.loaded) {
    loadChat();
  }
}

/** A question that was taken back may have arrived all the same. The page then shows what the module has. */
async function settleWithdrawn(question, stream) {
  const id = stream?.conversationId ?? question.chatId;
  if (stream) {
    stream.close();
    await cancelRun(id, stream.answerId);
  }
  if (!state.session) return;
  conversationChanged(id);
  if (state.chat.id === id && phase() === "ready") loadChat();
}

function returnToDraft({ chatId, text, isFirst }) {
  update(({ local }) => {
    delete local.outbox[chatId];
    local.drafts[chatId] = joinLines(text, draft(chatId));
    if (!isFirst) return;
    moveDraft(chatId, "");
    if (state.chat.id === chatId) state.chat = newChat("");
  });
}

function moveDraft(fromId, toId) {
  const text = draft(fromId);
  delete state.local.drafts[fromId];
  state.local.drafts[toId] = joinLines(text, draft(toId));
}

const joinLines = (...texts) => texts.filter(Boolean).join("\n");
