// HTTP requests to the backend. docs/web.md has the routes under api/chat.

import { state } from "./state.js";

/** A little over the backend's own timeout for the module, so that its reply comes first. */
const replyTimeoutMs = 35_000;

/** Its code is the backend's, or "offline" if no whole reply came. */
export class ApiError extends Error {
  constructor(code) {
    super(code);
    this.code = code;
  }
}

/** A template tag that keeps an id from changing the route: path`chat/${id}/stop`. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** For catch: treats one error code as success. */
export const ignore = (code) => (error) => {
  if (error.code !== code) throw error;
};

export async function call(signal, method, route, body) {
  const response = await request(AbortSignal.any([signal, AbortSignal.timeout(replyTimeoutMs)]), method, route, body);
  const reply = response.status === 204 ? undefined : await response.json().catch(offline);
  signal.throwIfAborted();
  return reply;
}

/**
 * Opens an answer's stream, and reads its start. It returns {answerId, conversationId, chunks, close},
 * or undefined if there is no answer. The signal covers only the opening: the caller must close the stream.
 */
export async function openStream(signal, method, route, body) {
  const connection = new AbortController();
  const close = () => connection.abort();
  const chunks = readChunks(connection, method, route, body);
  signal.addEventListener("abort", close);
  try {
    const { value: start } = await chunks.next();
    signal.throwIfAborted();
    return start && { answerId: start.messageId, conversationId: start.messageMetadata.conversationId, chunks, close };
  } finally {
    signal.removeEventListener("abort", close);
  }
}

/** Yields a reply's server-sent events. EventSource cannot POST, or say why it was refused. */
async function* readChunks(connection, method, route, body) {
  // A link can die without closing. Only the missing heartbeats show it.
  let silenceMs = replyTimeoutMs;
  const unlessSilent = (promise) => {
    const timer = setTimeout(() => connection.abort(), silenceMs);
    return promise.finally(() => clearTimeout(timer));
  };

  const response = await unlessSilent(request(connection.signal, method, route, body));
  if (response.status === 204) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ; ) {
    const { value, done } = await unlessSilent(reader.read().catch(offline));
    if (done) offline();
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const chunk = JSON.parse(line.slice("data: ".length));
      if (chunk.type === "data-heartbeat") silenceMs = 2 * chunk.data.intervalMs;
      yield chunk;
    }
  }
}

let signedOutListener;

/** Sets what happens when any request finds that the session has ended. */
export const onSignedOut = (listener) => (signedOutListener = listener);

async function request(signal, method, route, body) {
  const headers = { "Content-Type": "application/json", "Accept-Language": state.locale, "Terminal-Login": state.session?.login ?? "" };
  const response = await fetch(`api/${route}`, { method, headers, signal, body: JSON.stringify(body) }).catch(offline);
  if (response.ok) return response;
  const { error: code = codeOfStatus(response.status) } = await response.json().catch(() => ({}));
  if (code === "signed_out" && !signal.aborted) signedOutListener();
  throw new ApiError(code);
}

/** For an error page that is not the backend's, such as a proxy's. */
const codeOfStatus = (status) => ({ 413: "too_large", 429: "rate_limited" })[status] ?? (status >= 500 ? "unavailable" : "unknown");

function offline() {
  throw new ApiError("offline");
}
