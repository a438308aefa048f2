// A question is {id, role: "user", text}. An answer is what newAnswer returns, whether
// it is streamed or read from history.

import { ApiError } from "./api.js";

export const newAnswer = (id) => ({
  id,
  role: "assistant",
  /** "streaming", "completed", "cancelled" or "failed". */
  status: "streaming",
  text: "",
  /** {html, length}: the first length characters of text, rendered from Markdown. */
  rendered: undefined,
  /** {id, name, done} for each tool call. History has none. */
  tools: [],
  blocks: undefined,
  /** How many heartbeats have come since anything else did. */
  idleHeartbeats: 0,
});

export function fromHistory({ id, role, parts }) {
  const part = (type) => parts.find((part) => part.type === type);
  const { text } = part("text");
  if (role === "user") return { id, role, text };
  return { ...newAnswer(id), status: "completed", text, rendered: part("data-html")?.data, blocks: part("data-blocks")?.data };
}

/** Applies one chunk of a stream to its answer. It throws if the backend lost track of the run. */
export function applyChunk(answer, chunk) {
  answer.idleHeartbeats = chunk.type === "data-heartbeat" ? answer.idleHeartbeats + 1 : 0;
  switch (chunk.type) {
    case "text-delta":
      answer.text += chunk.delta;
      break;
    case "reset-step":
      answer.text = "";
      answer.rendered = undefined;
      break;
    case "data-html":
      answer.rendered = chunk.data;
      break;
    case "data-blocks":
      answer.blocks = chunk.data;
      break;
    case "tool-input-available":
      answer.tools = [...answer.tools, { id: chunk.toolCallId, name: chunk.toolName, done: false }];
      break;
    case "tool-output-available":
      answer.tools = answer.tools.map((tool) => (tool.id === chunk.toolCallId ? { ...tool, done: true } : tool));
      break;
    case "finish":
      answer.status = "completed";
      break;
    case "abort":
      answer.status = "cancelled";
      break;
    case "error":
      if (chunk.errorText !== "run_failed") throw new ApiError(chunk.errorText);
      answer.status = "failed";
  }
}
