// The open conversation: its history, the composer and the answer in progress.

import { Answer } from "./answer.js";
import { ApiError, call, path, stream } from "./api.js";
import { byId, el } from "./dom.js";
import { t } from "./words.js";

const [scroller, messages, question, stop] = ["scroller", "messages", "question", "stop"].map(byId);

let conversationId; // undefined until a new conversation's first question
let visit = new AbortController(); // ends when the trader turns to something else
let doubtful; // a question of this visit that may or may not have reached the module

export function report(error) {
  if (error.name === "AbortError") return;
  if (!(error instanceof ApiError)) console.error(error);
  byId("notice").textContent = t(`error.${error.code}`) ?? t("error.unavailable");
}

/** Stops showing the conversation. Its run goes on. */
export function leave() {
  visit.abort();
  visit = new AbortController();
  doubtful = undefined;
  messages.replaceChildren();
  byId("notice").textContent = byId("title").textContent = "";
  byId("earlier").hidden = byId("welcome").hidden = true;
  return visit.signal;
}

/** Shows a conversation, or an empty page for a new one, and takes up its run if it has one. */
export async function open(id) {
  const signal = leave();
  conversationId = id;
  if (id) return catchUp(signal);
  byId("title").textContent = t("newChat");
  byId("welcome").hidden = false;
  setState("ready");
}

/** Reads the history and follows the active run, again after each lost connection. */
async function catchUp(signal, answer) {
  setState("waiting");
  for (let delay = 500; ; delay = Math.min(2 * delay, 10_000)) {
    try {
      const history = await call("GET", path`conversations/${conversationId}`, undefined, signal);
      byId("title").textContent = history.title || t("untitled");
      messages.replaceChildren(...drawHistory(history, !history.activeRun));
      offerEarlier(history, signal);
      answer = history.activeRun && addAnswer();
      scrollToEnd();
      if (answer) await follow(answer, stream("GET", path`runs/${history.activeRun}/events`, undefined, signal));
      break;
    } catch (error) {
      if (signal.aborted) return;
      if (!answer || !["offline", "unavailable"].includes(error.code)) {
        answer?.finish("failed");
        report(error);
        break;
      }
      setState("waiting");
      answer.say("reconnecting");
      await new Promise((resolve) => setTimeout(resolve, delay * (0.5 + Math.random())));
    }
  }
  if (!signal.aborted) setState("ready");
}

async function ask(text) {
  const { signal } = visit;
  const bubble = messages.appendChild(drawQuestion(text));
  const answer = addAnswer();
  byId("notice").textContent = "";
  byId("welcome").hidden = true;
  setState("waiting");
  scrollToEnd();

  let accepted = false;
  try {
    conversationId ??= await createConversation(text, signal);
    if (doubtful?.text !== text) doubtful = { text, requestId: crypto.getRandomValues(new BigUint64Array(2)).join("-") };
    await follow(answer, stream("POST", path`conversations/${conversationId}/questions`, doubtful, signal), () => {
      accepted = true;
      doubtful = undefined;
      if (question.value.trim() === text) question.value = ""; // only now, so that an error loses nothing
      dispatchEvent(new Event("conversationchange"));
    });
  } catch (error) {
    if (signal.aborted) return;
    if (accepted) return catchUp(signal, answer);
    bubble.remove();
    answer.node.remove();
    byId("welcome").hidden = messages.hasChildNodes();
    report(error);
    if (error.code === "busy") return catchUp(signal); // another tab asked first
  }
  setState("ready");
}

async function createConversation(text, signal) {
  const { id, title } = await call("POST", "conversations", { title: text }, signal);
  byId("title").textContent = title;
  history.replaceState(null, "", path`#conversation=${id}`);
  return id;
}

/** Plays a run's events into an answer. It throws unless they reach the run's end. */
async function follow(answer, events, onRun) {
  for await (const event of events) {
    if (event.type === "error") throw new ApiError(event.error);
    if (event.type === "run") {
      stop.onclick = () => call("POST", path`runs/${event.runId}/cancel`).catch(report);
      setState("running");
      onRun?.();
    }
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
    answer.apply(event);
    // Tall blocks must not push the text that is being read out of sight.
    if (atEnd && event.type === "blocks") scroller.scrollTop = Math.max(scroller.scrollTop, answer.node.offsetTop - 80);
    else if (atEnd) scrollToEnd();
  }
  if (!answer.finished) throw new ApiError("offline");
}

/** state is "ready" for a question, "waiting" for the backend, or "running", which can be stopped. */
function setState(state) {
  const ready = state === "ready";
  question.disabled = byId("send").hidden = !ready;
  stop.hidden = ready;
  stop.disabled = state !== "running";
  // On a touch screen, focus would raise the keyboard over the answer.
  if (ready && document.activeElement === document.body && matchMedia("(hover: hover)").matches) question.focus();
}

const scrollToEnd = () => (scroller.scrollTop = scroller.scrollHeight);

const drawQuestion = (text) => el("p", { class: "question", dir: "auto" }, text);

function addAnswer() {
  const answer = new Answer(report);
  answer.say("started");
  messages.append(answer.node);
  return answer;
}

/** A stopped or failed run stores no answer. endsUnanswered says that none follows this page. */
function drawHistory({ messages: stored }, endsUnanswered) {
  return stored.flatMap(({ id, role, text, blocks }, i) => {
    const answer = new Answer(report);
    if (role === "user") {
      const unanswered = stored[i + 1] ? stored[i + 1].role === "user" : endsUnanswered;
      answer.finish("unanswered");
      return unanswered ? [drawQuestion(text), answer.node] : [drawQuestion(text)];
    }
    answer.apply({ type: "replace", text });
    answer.apply({ type: "blocks", blocks });
    answer.apply({ type: "completed", messageId: id });
    return [answer.node];
  });
}

function offerEarlier({ hasMore, messages: [oldest] }, signal) {
  const button = byId("earlier");
  button.hidden = !hasMore;
  button.disabled = false;
  button.onclick = async () => {
    button.disabled = true;
    try {
      const page = await call("GET", path`conversations/${conversationId}?before=${oldest.id}`, undefined, signal);
      const fromEnd = scroller.scrollHeight - scroller.scrollTop;
      messages.prepend(...drawHistory(page, oldest.role === "user"));
      offerEarlier(page, signal);
      scroller.scrollTop = scroller.scrollHeight - fromEnd;
    } catch (error) {
      button.disabled = false;
      report(error);
    }
  };
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  if (question.value.trim()) ask(question.value.trim());
};
question.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("composer").requestSubmit();
};
// A suggestion is asked in English, the only language that the mock knows.
for (const button of byId("suggestions").children) button.onclick = () => ask(button.value);
