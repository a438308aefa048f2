// Signing in, the language switch and the list of conversations. The open
// conversation is in the URL's fragment, so a reload comes back to it.

import { call, path, showing } from "./api.js";
import { leave, open, report } from "./chat.js";
import { byId, el, isolated } from "./dom.js";
import { languageOf, languages, preferredLocale, setLanguage, t } from "./words.js";

const fragment = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? undefined;
const preferences = (locale) => ({ locale, timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone });

let session;
let listing = new AbortController();

function enter(signedIn) {
  session = signedIn;
  showing(session.login);
  setLanguage(session.locale, session.direction);
  byId("language").value = languageOf(session.locale);
  byId("account-name").textContent = `${t("account")} ${session.login ?? ""}`;
  byId("account-details").replaceChildren(isolated([session.currency, session.timeZone].filter(Boolean).join(" · ")));
  byId("sign-in").hidden = true;
  byId("app").hidden = false;
  listConversations();
  open(fragment("conversation"));
}

/** Leaves nothing of the last trader on the page. */
function showSignIn(error) {
  session = undefined;
  showing();
  leave();
  listing.abort();
  byId("conversations").replaceChildren();
  byId("question").value = byId("code").value = "";
  byId("sign-in-error").textContent = error ? t(`error.${error.code}`) : "";
  byId("app").hidden = true;
  byId("sign-in").hidden = false;
  byId("code").focus();
}

function signIn(code) {
  showSignIn();
  return call("POST", "session", { code, ...preferences(document.documentElement.lang) }).then(enter, showSignIn);
}

async function listConversations(offset = 0) {
  listing.abort();
  listing = new AbortController();
  try {
    const { conversations, hasMore } = await call("GET", path`conversations?offset=${offset}`, undefined, listing.signal);
    const list = byId("conversations");
    if (offset === 0) list.replaceChildren();
    const shown = new Set([...list.children].map((link) => link.dataset.id));
    list.append(...conversations.filter(({ id }) => !shown.has(id)).map(drawConversation));
    byId("more-conversations").hidden = !hasMore;
    byId("more-conversations").onclick = () => listConversations(offset + conversations.length);
    markCurrent();
  } catch (error) {
    report(error);
  }
}

function drawConversation({ id, title, updatedAt }) {
  const day = updatedAt && new Date(updatedAt).toLocaleDateString(session.locale, { month: "short", day: "numeric", timeZone: session.timeZone });
  return el("a", { href: path`#conversation=${id}`, "data-id": id },
    el("span", { dir: "auto" }, title || t("untitled")), el("small", {}, day));
}

function markCurrent() {
  for (const link of byId("conversations").children) {
    link.ariaCurrent = link.dataset.id === fragment("conversation") ? "page" : null;
  }
}

function showMenu(shown) {
  byId("menu").ariaExpanded = String(shown);
  byId("app").classList.toggle("menu-open", shown);
}

function route() {
  const code = fragment("code");
  if (code) {
    history.replaceState(null, "", location.pathname); // off the screen
    signIn(code);
  } else if (session) {
    markCurrent();
    open(fragment("conversation"));
  } else {
    call("GET", "session").then(enter, (error) => showSignIn(error.code === "signedOut" ? undefined : error));
  }
}

byId("language").append(...Object.entries(languages).map(([value, name]) => el("option", { value, lang: value }, name)));
byId("language").onchange = ({ target }) =>
  call("PUT", "session", preferences(preferredLocale(target.value))).then(enter, (error) => {
    if (session) target.value = languageOf(session.locale);
    report(error);
  });
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("code").value);
};
byId("sign-out").onclick = () =>
  call("DELETE", "session").then(() => {
    history.replaceState(null, "", location.pathname);
    showSignIn();
  }, report);
byId("new-chat").onclick = () => {
  history.pushState(null, "", location.pathname);
  route();
};
byId("menu").onclick = () => showMenu(true);
byId("backdrop").onclick = () => showMenu(false);
byId("sidebar").onclick = ({ target }) => {
  if (target.closest("a, #new-chat, #sign-out")) showMenu(false);
};
addEventListener("keydown", ({ key }) => key === "Escape" && showMenu(false));
addEventListener("hashchange", route);
addEventListener("conversationchange", () => listConversations());
addEventListener("signedout", () => session && showSignIn({ code: "signedOut" }));

setLanguage(preferredLocale());
route();
