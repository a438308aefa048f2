// The backend's API. Every failure is an ApiError, with a code that words.js translates.

export class ApiError extends Error {
  constructor(code) {
    super(code);
    this.code = code;
  }
}

/** A template tag that keeps an id from changing the route: path`runs/${id}/cancel`. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

const headers = { "Content-Type": "application/json" };

/** Tells the backend which account the page shows, in case another tab signs in to a different one. */
export const showing = (login = "") => (headers["Terminal-Login"] = login);

export async function call(method, route, body, signal) {
  const response = await request(method, route, body, signal);
  return response.status === 204 ? undefined : response.json().catch(offline);
}

/** Yields a reply's server-sent events. EventSource cannot POST, or say why it was refused. */
export async function* stream(method, route, body, signal) {
  const response = await request(method, route, body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ; ) {
    const { value, done } = await reader.read().catch(offline);
    if (done) return;
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) {
      signal.throwIfAborted();
      if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
    }
  }
}

async function request(method, route, body, signal) {
  const response = await fetch(`api/${route}`, { method, headers, signal, body: JSON.stringify(body) }).catch(offline);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  if (problem.error === "signedOut") dispatchEvent(new Event("signedout"));
  throw new ApiError(problem.error ?? "unavailable");
}

function offline(error) {
  throw error.name === "AbortError" ? error : new ApiError("offline");
}
