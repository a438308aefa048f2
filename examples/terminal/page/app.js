// Connects the trader's actions and the browser's events to the model, and the model to the view.

import { onSignedOut } from "./model/api.js";
import { loadChat, loadEarlier, openChat, stopAnswer, vote } from "./model/chat.js";
import { deleteConversation, loadConversations, loadMoreConversations, renameConversation, showDialog } from "./model/conversations.js";
import { ask, askAgain, askDraft, setDraft, withdraw } from "./model/outbox.js";
import { checkSession, forgetTrader, sessionEnded, setLocale, signIn, signOut } from "./model/session.js";
import { newChat, onChange, phase, readStored, state, update } from "./model/state.js";
import { onOtherTab } from "./model/tabs.js";
import { retryNow } from "./model/tasks.js";
import { byId, whenChanged } from "./view/dom.js";
import { focusInput, keepTabInside } from "./view/focus.js";
import { drawPage } from "./view/page.js";
import { preferredLocale } from "./view/words.js";

const sessionCheckMs = 60_000;

const onClick = (id, action) => (byId(id).onclick = () => action());

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

// The URL's fragment names the open conversation, so that a reload comes back to it.

const fragment = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

function followURL() {
  const [id, code] = [fragment("conversation"), fragment("code")];
  if (state.session) openChat(id);
  else update((state) => (state.chat = newChat(id)));
  if (code) {
    writeURL(id); // takes the code off the screen
    signIn(code);
  } else if (!state.session) {
    checkSession();
  }
}

function writeURL(id) {
  const hash = id && `#${new URLSearchParams({ conversation: id })}`;
  if (hash !== location.hash) history.replaceState(null, "", location.pathname + location.search + hash);
}

// Writing it at every redraw could undo a navigation whose hashchange event is still to come.
const writeChangedURL = whenChanged(writeURL);

// The sidebar.

const showMenu = (shown) => update((state) => (state.menuOpen = shown));

function closeMenu() {
  showMenu(false);
  byId("menu").focus();
}

byId("sidebar").onclick = (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hash !== location.hash) history.pushState(null, "", link.href);
  followURL();
  focusInput();
};
onClick("menu", () => {
  showMenu(true);
  byId("new-chat").focus();
});
onClick("close-menu", closeMenu);
onClick("backdrop", closeMenu);
addEventListener("keydown", (event) => {
  if (!state.menuOpen) return;
  if (event.key === "Escape") closeMenu();
  if (event.key === "Tab") keepTabInside(byId("sidebar"), event);
});
matchMedia("(width < 48rem)").onchange = () => showMenu(false);
onClick("skip", () => byId("question").focus());
onClick("more-conversations", loadMoreConversations);
byId("language").onchange = ({ target }) => setLocale(preferredLocale(target.value));

// The conversation.

onSubmit("composer", askDraft);
byId("question").oninput = ({ target }) => setDraft(target.value);
byId("question").onkeydown = (event) => {
  // Safari ends a composition before the Enter that confirms it, which only its keyCode gives away.
  const confirmsComposition = event.isComposing || event.keyCode === 229;
  if (event.key !== "Enter" || event.shiftKey || confirmsComposition) return;
  event.preventDefault();
  askDraft();
};
// A suggestion is asked in English, the only language that the mock knows.
for (const button of byId("suggestions").children) button.onclick = () => ask(button.value);
onClick("stop", () => (phase() === "sending" ? withdraw() : stopAnswer()));
onClick("ask-again", askAgain);
onClick("earlier", loadEarlier);
byId("messages").onclick = ({ target }) => {
  const button = target.closest(".votes button");
  if (button) vote(button.dataset.answer, Number(button.value));
};
for (const button of document.querySelectorAll(".problem button")) button.onclick = retryNow;

for (const name of ["rename", "delete"]) {
  onClick(name, () => showDialog(name));
  onClick(`${name}-cancel`, showDialog);
  byId(`${name}-dialog`).onclose = ({ target }) => {
    if (state.dialog === name && !target.open) showDialog(); // the browser has closed it, as on Escape
  };
}
onSubmit("rename-form", () => renameConversation(byId("new-title").value.trim()));
onSubmit("delete-form", deleteConversation);

// The session.

onSubmit("sign-in", () => {
  signIn(byId("code").value);
  byId("code").value = "";
});
onClick("sign-out", signOut);
onSignedOut(sessionEnded);
onOtherTab(({ type, id }) => {
  if (type === "signedOut") forgetTrader();
  if (type === "signedIn") checkSession();
  if (type === "conversation" && state.session) {
    loadConversations();
    if (id === state.chat.id) loadChat();
  }
});

/** Catches up with what no tab has announced, such as an expired session or a question from another device. */
function refresh() {
  if (document.hidden || !state.session) return;
  checkSession();
  loadConversations();
}
setInterval(refresh, sessionCheckMs);
document.addEventListener("visibilitychange", refresh);
addEventListener("online", retryNow);
addEventListener("hashchange", followURL);

state.locale = readStored("localStorage", "locale") ?? preferredLocale();
onChange(() => {
  writeChangedURL(state.chat.id);
  drawPage();
});
followURL();
