// Everything that the page knows. The other files in model/ change it, always
// through update, and the files in view/ draw it. Nothing is read back from the DOM.

export const state = {
  locale: "en",
  /** undefined until the backend has been asked, null when signed out, or else {login, currency, timeZone}. */
  session: undefined,
  ...signedOutState(),
  /** What the trader has typed or chosen and the module cannot tell us. It survives a reload and the end of a session. */
  local: readStored("sessionStorage", "local") ?? newLocal(),
};

/** The part of the state that is dropped when a session ends. */
export function signedOutState() {
  return {
    /** The sidebar's list, newest first. */
    conversations: { items: [], hasMore: false },
    chat: newChat(""),
    /** Why tasks have failed, by the task's name. See tasks.js. */
    problems: {},
    /** "rename", "delete" or undefined. */
    dialog: undefined,
    menuOpen: false,
  };
}

/** The open conversation. Its id is "" until the first question is asked. */
export function newChat(id) {
  return {
    id,
    title: "",
    /** Oldest first. See messages.js. */
    messages: [],
    /** The cursor for earlier messages, if there are any. */
    before: undefined,
    loaded: id === "",
  };
}

export function newLocal(login) {
  return {
    /** The account that the rest belongs to. */
    login,
    /** The text in the input, by conversation id. */
    drafts: {},
    /** The question that the module has not confirmed yet, by conversation id. */
    outbox: {},
    /** 1 or -1, by answer id. */
    votes: {},
  };
}

/**
 * What the open conversation is doing. It is derived, so it cannot disagree with what is shown.
 *
 *   loading    Its history has not been read. A question would appear without it.
 *   ready      The trader may ask.
 *   sending    A question is in the outbox. Stop takes it back.
 *   answering  The last message is being typed. Stop cancels it.
 */
export function phase() {
  if (pendingQuestion()) return "sending";
  if (state.chat.messages.at(-1)?.status === "streaming") return "answering";
  return state.chat.loaded ? "ready" : "loading";
}

export const pendingQuestion = () => own(state.local.outbox, state.chat.id);

export const draft = (chatId = state.chat.id) => own(state.local.drafts, chatId) ?? "";

/** An id can come from the URL, so it may be a name such as "constructor". */
const own = (record, key) => (Object.hasOwn(record, key) ? record[key] : undefined);

let listener;
let frame;

export const onChange = (draw) => (listener = draw);

/** Applies a change to the state, and redraws. */
export function update(change) {
  change(state);
  cancelAnimationFrame(frame);
  frame = undefined;
  store("sessionStorage", "local", state.local);
  listener();
}

/** Like update, but redraws once for all the changes in a frame. An answer's chunks come in bursts. */
export function updateInNextFrame(change) {
  change(state);
  frame ??= requestAnimationFrame(() => update(() => {}));
}

// Storage throws if it is blocked or full. The page then works, and only forgets on a reload.

export function readStored(area, key) {
  try {
    return JSON.parse(window[area].getItem(`terminal.${key}`));
  } catch {
    return null;
  }
}

export function store(area, key, value) {
  try {
    window[area].setItem(`terminal.${key}`, JSON.stringify(value));
  } catch {}
}
