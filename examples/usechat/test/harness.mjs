// Starts the programs under test, and stands in for the page that holds a chat's state.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import * as ai7 from 'ai';

export const exampleDir = fileURLToPath(new URL('..', import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), 'usechat-'));
const children = new Set();

/** stopAll ends every program that was started. */
export function stopAll() {
  for (const child of children) child.kill('SIGKILL');
  rmSync(scratch, { recursive: true, force: true });
}
process.on('exit', stopAll);

/** build compiles a Go package, and returns the program's path. */
export function build(name, pkg) {
  const program = join(scratch, name);
  execFileSync('go', ['build', '-o', program, pkg], { cwd: exampleDir, stdio: 'inherit' });
  return program;
}

/** start runs a program, and resolves once it prints a line that matches ready. */
export async function start(program, args, ready) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('AICHAT_')));
  const child = spawn(program, args, { cwd: exampleDir, env });
  children.add(child);
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  const exited = once(child, 'close').then(([code]) => code);
  const line = await new Promise((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => ready.test(line) && resolve(line));
    exited.then(() => reject(new Error(`${program} ended before it was ready: ${log}`)), reject);
  });
  return { line, exited, log: () => log, signal: (name) => child.kill(name) };
}

export async function startRedis() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--save', '', '--dir', scratch];
  return { ...(await start('redis-server', args, /Ready to accept/)), url: `redis://127.0.0.1:${port}` };
}

export async function startMock(aichat) {
  const urls = JSON.parse((await start(aichat, ['mock', '--pace', '0', '--slots', '64'], /^{/)).line);
  async function control(method, path, body) {
    const response = await fetch(urls.control + path, { method, body: body && JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, text);
    return text && JSON.parse(text);
  }
  return {
    ...urls,
    control,
    async script(script) {
      const { id } = await control('POST', '/scripts', script);
      return { held: () => control('GET', `/scripts/${id}/held`), release: () => control('POST', `/scripts/${id}/release`) };
    },
  };
}

export async function startReplica(aichat, ...flags) {
  const replica = await start(aichat, ['serve', '--addr', ':0', ...flags], /^{/);
  return { ...replica, url: JSON.parse(replica.line).url };
}

/** A State is a ChatState that copies what it is given, as React's does, and can be waited on. */
class State {
  #status = 'ready';
  #waiting = new Set();
  constructor(messages) { this.messages = messages; }
  get status() { return this.#status; }
  set status(status) { this.#status = status; queueMicrotask(() => this.changed()); }
  snapshot = structuredClone.bind(globalThis);
  pushMessage(message) { this.replaceMessage(this.messages.length, message); }
  popMessage() { this.messages = this.messages.slice(0, -1); }
  replaceMessage(index, message) {
    this.messages = this.messages.toSpliced(index, 1, this.snapshot(message));
    this.changed();
  }
  changed() { for (const check of this.#waiting) check(); }
  until(condition) {
    return new Promise((resolve) => {
      const check = () => condition() && this.#waiting.delete(check) && resolve();
      this.#waiting.add(check);
      check();
    });
  }
}

export const textOf = (message) => message.parts.filter((part) => part.type === 'text').map((part) => part.text).join('');

/**
 * newChat returns what useChat wraps. Each request goes to the next of the replicas, as behind a
 * load balancer. The chat also has the bodies that it sent, and a way to wait for text.
 */
export function newChat({ replicas, headers, messages = [], ai = ai7, ...options }) {
  const state = new State(messages);
  const sent = [];
  let turn = 0;
  const transport = new ai.DefaultChatTransport({
    headers,
    fetch(path, init) {
      if (init.body) sent.push(init.body);
      return fetch(new URL(path, replicas[turn++ % replicas.length].url), init);
    },
  });
  const chat = new ai.AbstractChat({ state, transport, ...options });
  const answerText = () => (chat.lastMessage?.role === 'assistant' ? textOf(chat.lastMessage) : undefined);
  return Object.assign(chat, {
    sent,
    texts: () => chat.messages.map(textOf),
    async untilText(text) {
      await state.until(() => answerText() === text || chat.status === 'error');
      assert.ifError(chat.error);
    },
  });
}
