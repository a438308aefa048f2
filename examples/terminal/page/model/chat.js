// The open conversation: its history, and the answer in progress.

import { ApiError, call, ignore, openStream, path } from "./api.js";
import { applyChunk, fromHistory, newAnswer } from "./messages.js";
import { newChat, pendingQuestion, state, update, updateInNextFrame } from "./state.js";
import { cancel, clearProblem, clearRefusals, pause, run } from "./tasks.js";

/** How often the page looks whether a run that it has stopped has ended. */
const stoppingPauseMs = 1000;

/** Shows a conversation, or a new one if id is "". A run in the one before goes on. */
export function openChat(id) {
  cancel("chat");
  cancel("earlier");
  clearRefusals();
  update((state) => Object.assign(state, { chat: newChat(id), dialog: undefined, menuOpen: false }));
  loadChat();
}

/** Reads the open conversation again, and follows its answer to the end. */
export async function loadChat() {
  if (state.chat.id === "") return;
  update(({ chat }) => (chat.loaded = false));
  // History may or may not hold a question that is in the outbox, so it is read afterwards.
  if (!pendingQuestion()) await run("chat", loadAndFollow, giveUp);
}

/** Follows a stream that is already open. If it breaks, the conversation is read again. */
export function followStream(stream) {
  let attempts = 0;
  run("chat", (signal) => (attempts++ === 0 ? follow(signal, stream) : loadAndFollow(signal)), giveUp);
}

async function loadAndFollow(signal) {
  const page = await call(signal, "GET", path`chat/${state.chat.id}/messages`);
  let messages = page.messages.map(fromHistory);

  // History has no failed or cancelled answers, but the latest can be streamed again.
  const missingAnswerId = page.activeMessageId ?? page.messages.at(-1)?.metadata.answerId;
  const stream = missingAnswerId && (await openStream(signal, "GET", path`chat/${page.conversation.id}/stream`));
  if (stream && stream.answerId !== missingAnswerId) {
    stream.close(); // it answers a question that was asked after the history was read
    return loadAndFollow(signal);
  }
  if (stream) messages = [...messages.filter(({ id }) => id !== stream.answerId), newAnswer(stream.answerId)];

  cancel("earlier");
  const { id, title } = page.conversation;
  update(({ chat }) => Object.assign(chat, { id, title, messages, before: page.before, loaded: true }));
  clearProblem("chat");
  if (stream) await follow(signal, stream);
}

/** Plays a stream into the last message. It throws unless it reaches the answer's end. */
async function follow(signal, stream) {
  const answer = state.chat.messages.at(-1);
  signal.addEventListener("abort", stream.close);
  try {
    for await (const chunk of stream.chunks) {
      signal.throwIfAborted();
      updateInNextFrame(() => applyChunk(answer, chunk));
    }
  } finally {
    stream.close();
  }
  if (answer.status === "streaming") throw new ApiError("offline");
}

/** The conversation is gone or may not be read, so nothing of it stays on the page. */
const giveUp = () => update((state) => (state.chat = newChat(state.chat.id)));

export function loadEarlier() {
  const { chat } = state;
  run("earlier", async (signal) => {
    const page = await call(signal, "GET", path`chat/${chat.id}/messages?before=${chat.before}`);
    update(() => Object.assign(chat, { messages: [...page.messages.map(fromHistory), ...chat.messages], before: page.before }));
  });
}

/** Ends the answer on the page at once, so that Stop works even with no connection. */
export function stopAnswer() {
  const { chat } = state;
  const answer = chat.messages.at(-1);
  cancel("chat");
  update(() => {
    answer.status = "cancelled";
    chat.loaded = true;
  });
  cancelRun(chat.id, answer.id);
}

export function cancelRun(chatId, answerId) {
  return run(`stop ${answerId}`, (signal) => stopAndShowOutcome(signal, chatId, answerId).catch(ignore("not_found")));
}

/** The run may finish before Stop reaches it. Its stored answer then replaces the stopped one. */
async function stopAndShowOutcome(signal, chatId, answerId) {
  await call(signal, "POST", path`chat/${chatId}/stop`, { messageId: answerId });
  let page;
  do {
    if (page) await pause(stoppingPauseMs);
    page = await call(signal, "GET", path`chat/${chatId}/messages`);
  } while (page.activeMessageId === answerId);

  const stored = page.messages.find(({ id }) => id === answerId);
  const isStopped = ({ id, status }) => id === answerId && status === "cancelled";
  if (stored) update(({ chat }) => (chat.messages = chat.messages.map((shown) => (isStopped(shown) ? fromHistory(stored) : shown))));
}

export function vote(answerId, rating) {
  const chatId = state.chat.id;
  clearRefusals();
  run(`vote ${answerId}`, async (signal) => {
    await call(signal, "POST", path`chat/${chatId}/vote`, { messageId: answerId, rating });
    update(({ local }) => (local.votes[answerId] = rating));
  });
}
