// Draws the whole page from the state. Drawing the same state again changes nothing.

import { draft, phase, state } from "../model/state.js";
import { byId, el, isolated, keyedList, setText, whenChanged } from "./dom.js";
import { focusInput, keepingFocus } from "./focus.js";
import { drawMessages } from "./messages.js";
import { keepingScrollPosition } from "./scroll.js";
import { languageOf, languages, t, translatePage } from "./words.js";

export const drawPage = () => keepingFocus(() => keepingScrollPosition(drawAll));

function drawAll() {
  drawLanguage(state.locale);
  drawAccount(state.session, state.locale);
  drawSidebar();
  drawDialog(state.dialog);
  drawProblems();
  drawChat();
  drawScreen(state.session === undefined ? "start" : state.session ? "app" : "sign-in");
}

const drawScreen = whenChanged((screen) => {
  for (const id of ["start", "sign-in", "app"]) byId(id).hidden = id !== screen;
  focusInput();
});

byId("language").append(...Object.entries(languages).map(([value, name]) => el("option", { value, lang: value }, name)));

const drawLanguage = whenChanged((locale) => {
  translatePage(locale);
  byId("language").value = languageOf(locale);
});

const drawAccount = whenChanged((session) => {
  const login = session && session.login !== "0" ? session.login : "";
  setText(byId("account-name"), `${t("account")} ${login}`);
  byId("account-details").replaceChildren(isolated([session?.currency, session?.timeZone].filter(Boolean).join(" · ")));
});

function drawSidebar() {
  const { conversations, local, session, menuOpen } = state;
  const unconfirmed = Object.values(session ? local.outbox : {})
    .filter(({ isFirst }) => isFirst)
    .map(({ chatId, text }) => ({ id: chatId, title: text }));
  drawConversations([...unconfirmed.reverse(), ...conversations.items]);
  byId("more-conversations").hidden = !conversations.hasMore;

  byId("app").classList.toggle("menu-open", menuOpen);
  byId("menu").ariaExpanded = String(menuOpen);
  byId("main").inert = byId("skip").inert = menuOpen;
}

const drawConversations = keyedList(byId("conversations"), ({ id }) => {
  const [name, day] = [el("span", { dir: "auto" }), el("small", {})];
  const node = el("a", { href: `#${new URLSearchParams({ conversation: id })}` }, name, day);
  const draw = whenChanged((title, updatedAt, isOpen, locale) => {
    const options = { month: "short", day: "numeric", calendar: "gregory", timeZone: state.session.timeZone };
    setText(name, title || t("untitled"));
    setText(day, updatedAt && new Date(updatedAt).toLocaleDateString(locale, options));
    node.ariaCurrent = isOpen ? "page" : null;
  });
  return { node, draw: ({ title, updatedAt }) => draw(title, updatedAt, id === state.chat.id, state.locale) };
});

function drawChat() {
  const { chat, session } = state;
  const current = phase();
  const isStored = chat.id !== "" && (current === "ready" || current === "answering");
  const untitled = chat.id === "" ? t("newChat") : chat.loaded ? t("untitled") : "";
  byId("main").dataset.phase = current;
  setText(byId("title"), titleOfChat() || untitled);
  byId("rename").hidden = byId("delete").hidden = !isStored;

  // The input is never disabled, so it keeps the focus, and the next question can be typed early.
  const text = session ? draft() : "";
  if (byId("question").value !== text) byId("question").value = text;
  byId("send").ariaDisabled = String(current !== "ready");
  byId("stop").hidden = current !== "sending" && current !== "answering";
  drawMessages();
}

const titleOfChat = () => state.conversations.items.find(({ id }) => id === state.chat.id)?.title ?? state.chat.title;

const drawDialog = whenChanged((name) => {
  byId("rename-dialog").close();
  byId("delete-dialog").close();
  byId("new-title").value = name === "rename" ? titleOfChat() : "";
  setText(byId("delete-title"), name === "delete" ? titleOfChat() : "");
  if (name) byId(`${name}-dialog`).showModal();
  if (name === "rename") byId("new-title").select();
});

/** Each .problem element lists the kinds of task that it reports on, the most important first. */
function drawProblems() {
  const problems = Object.entries(state.problems).map(([name, problem]) => ({ kind: name.split(" ")[0], ...problem }));
  for (const banner of document.querySelectorAll(".problem")) {
    const [problem] = banner.dataset.tasks.split(" ").flatMap((kind) => problems.filter((problem) => problem.kind === kind));
    banner.hidden = !problem;
    setText(banner.querySelector("span"), problem ? describe(problem) : "");
    banner.querySelector("button").hidden = !problem?.retrying;
  }
}

function describe({ kind, code, retrying }) {
  const what = t(kind === "send" && retrying ? "unconfirmed" : `failed.${kind}`);
  return [what, t(`error.${code}`) ?? t("error.unknown"), retrying && t("retrying")].filter(Boolean).join(" ");
}
