// Tests a small TCP client against `aichat mock`, with no packages and no sleeps.
// From the repository's root: node --test examples/testing/mock.test.mjs
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { EventEmitter, on, once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, afterEach, before, beforeEach, describe, it } from "node:test";
import { fileURLToPath } from "node:url";

// Chat stands for your own client.
class Chat extends EventEmitter {
  constructor(url, token) {
    super();
    const { hostname, port } = new URL(url);
    this.token = token;
    this.socket = connect(port, hostname).setEncoding("utf8");
    let rest = "";
    this.socket.on("data", (text) => {
      const frames = (rest + text).split("\r\n");
      rest = frames.pop();
      for (const frame of frames.map((f) => JSON.parse(f))) {
        this.emit(frame.extID ?? frame.event, frame);
      }
    });
  }

  async call(command, data) {
    const extID = randomUUID().slice(-12);
    this.socket.write(JSON.stringify({ command, extID, __token: this.token, data }) + "\r\n");
    const [reply] = await once(this, extID);
    if (reply.status !== 200) throw Object.assign(new Error(reply.data.message), { code: reply.data.error });
    return reply.data;
  }

  // ask returns the stored run, with the text that was typed out on the way.
  async ask(conversationId, content) {
    const events = on(this, "module:event"); // first, because events can arrive before the reply
    try {
      const { runId } = await this.call("AIChatSendMessage", { conversationId, content, requestId: randomUUID() });
      let typed = "";
      for await (const [{ type, data }] of events) {
        if (data.runId !== runId) continue;
        typed += data.delta ?? "";
        if (/^ai\.run\.(completed|failed|cancelled)$/.test(type)) break;
      }
      return { typed, ...(await this.call("AIChatGetRun", { runId })) };
    } finally {
      events.return();
    }
  }
}

describe("a client of the mock", { timeout: 300_000 }, () => {
  let directory, mock, exited, urls, chat, conversationId;

  async function control(method, path, body) {
    const response = await fetch(urls.control + path, { method, body: JSON.stringify(body) });
    const reply = await response.json();
    assert.equal(response.status, 200, reply.message);
    return reply;
  }

  before(async () => {
    // Your project would install the command once, and start it by name.
    directory = mkdtempSync(join(tmpdir(), "aichat-"));
    const command = join(directory, "aichat.exe"); // Windows needs the suffix, and other systems accept it
    execFileSync("go", ["build", "-o", command, "./cmd/aichat"], { cwd: fileURLToPath(new URL("../..", import.meta.url)) });

    mock = spawn(command, ["mock", "--pace", "0"], { stdio: ["ignore", "pipe", "inherit"] });
    exited = once(mock, "exit");
    for await (const line of createInterface(mock.stdout)) {
      urls = JSON.parse(line);
      break;
    }
    assert.ok(urls, "the mock did not start");
  });

  after(async () => {
    mock?.kill();
    await exited;
    rmSync(directory, { recursive: true });
  });

  beforeEach(async () => {
    await control("POST", "/reset");
    chat = new Chat(urls.tcp, "client-token");
    ({ conversationId } = await chat.call("AIChatCreateConversation", {}));
  });

  afterEach(() => chat?.socket.destroy());

  it("gets a scripted answer", async () => {
    const blocks = [{ type: "metrics", schema: 1, items: [{ key: "balance", format: "money", value: 12.5 }] }];
    await control("POST", "/scripts", { match: "balance", deltas: ["You have ", "12.50 USD."], blocks });

    const run = await chat.ask(conversationId, "What is my balance?");
    assert.equal(run.typed, "You have 12.50 USD.");
    assert.equal(run.content, run.typed);
    assert.deepEqual(run.blocks, blocks);
  });

  it("sees a failed run", async () => {
    await control("POST", "/scripts", { deltas: ["Let me "], errorCode: "AI_PROVIDER_ERROR" });

    const run = await chat.ask(conversationId, "Anything");
    assert.deepEqual([run.state, run.errorCode, run.content], ["failed", "AI_PROVIDER_ERROR", ""]);
  });

  it("is refused while the conversation is busy", async () => {
    const { id } = await control("POST", "/scripts", { deltas: ["One, ", "two."], holdAfter: 1 });
    const first = chat.ask(conversationId, "Count to two");
    await control("GET", `/scripts/${id}/held`);

    await assert.rejects(chat.ask(conversationId, "Are you there?"), { code: "AI_CONVERSATION_BUSY" });

    await control("POST", `/scripts/${id}/release`);
    assert.equal((await first).content, "One, two.");
  });

  it("has the whole answer though a delta is lost", async () => {
    await control("POST", "/scripts", { deltas: ["Do ", "not ", "sell."] });
    const { id } = await control("POST", "/faults", { action: "drop", delta: 2 });

    const run = await chat.ask(conversationId, "Should I sell?");
    assert.equal(run.typed, "Do sell.");
    assert.equal(run.content, "Do not sell.");
    assert.equal((await control("GET", `/faults/${id}`)).hits, 1);
  });
});
