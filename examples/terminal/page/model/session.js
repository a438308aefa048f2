// Signing in and out, and the trader's language.

import { call } from "./api.js";
import { loadChat, openChat } from "./chat.js";
import { loadConversations } from "./conversations.js";
import { sendOutbox } from "./outbox.js";
import { newChat, newLocal, signedOutState, state, store, update } from "./state.js";
import { tellOtherTabs } from "./tabs.js";
import { cancelAll, isRunning, run } from "./tasks.js";

/** Asks who is signed in. That can change without this tab: a session expires, or another tab signs in. */
export function checkSession() {
  run("session", async (signal) => {
    const session = await call(signal, "GET", "session");
    if (session.login !== state.session?.login) enter(session);
  });
}

export function signIn(code) {
  leave(state.chat.id);
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  run("signIn", async (signal) => {
    enter(await call(signal, "POST", "session", { code, timeZone }));
    tellOtherTabs({ type: "signedIn" });
  });
}

/** The page stays until the backend confirms, so that it never looks signed out while the cookie works. */
export function signOut() {
  update((state) => (state.menuOpen = false));
  run("signOut", async (signal) => {
    await call(signal, "DELETE", "session");
    finishSignOut();
  });
}

function finishSignOut() {
  forgetTrader();
  tellOtherTabs({ type: "signedOut" });
}

/** Leaves nothing of the trader in this tab. */
export function forgetTrader() {
  leave("");
  update((state) => (state.local = newLocal()));
}

/** Keeps the trader's place and unsent text, for when they sign in again. */
export function sessionEnded() {
  if (state.session === null) return;
  if (isRunning("signOut")) return finishSignOut(); // another request has learnt of its success first
  const wasSignedIn = state.session !== undefined;
  leave(state.chat.id);
  if (wasSignedIn) update(({ problems }) => (problems.session = { code: "signed_out", retrying: false }));
}

function leave(chatId) {
  cancelAll();
  update((state) => Object.assign(state, signedOutState(), { session: null, chat: newChat(chatId) }));
}

function enter(session) {
  const { login } = state.local;
  const chatId = login === undefined || login === session.login ? state.chat.id : "";
  const local = login === session.login ? state.local : newLocal(session.login);
  cancelAll();
  update((state) => Object.assign(state, signedOutState(), { session, local, chat: newChat(chatId) }));
  openChat(chatId);
  loadConversations();
  sendOutbox();
}

export function setLocale(locale) {
  store("localStorage", "locale", locale);
  update((state) => (state.locale = locale));
  if (state.session) loadChat(); // the backend formats tables and charts
}
