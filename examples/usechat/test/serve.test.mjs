// Drives the real ai client against two replicas of aichat serve, which share the mock and a Redis.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, beforeEach, describe, it } from 'node:test';
import { validateUIMessages } from 'ai';
import * as ai6 from 'ai6';
import { build, exampleDir, newChat, startMock, startRedis, startReplica, stopAll, textOf } from './harness.mjs';

let aichat, mock, redis, a, b;
let token, headers; // each test has a user of its own

const startOnRedis = (store, ...flags) => startReplica(aichat, '--url', mock.tcp, '--redis', store.url, ...flags);

before(async () => {
  aichat = build('aichat', '../../cmd/aichat');
  [mock, redis] = await Promise.all([startMock(aichat), startRedis()]);
  // Users share a connection on one replica, and have their own on the other.
  [a, b] = await Promise.all([
    startOnRedis(redis, '--heartbeat', '100ms', '--allow-origin', 'https://app.example', '--max-users', '100'),
    startOnRedis(redis, '--heartbeat', '100ms', '--connections', '1'),
  ]);
});
after(stopAll);
beforeEach(async () => {
  ({ token } = await mock.control('POST', '/accounts', {}));
  headers = { Authorization: `Bearer ${token}` };
});

const chatOn = (replicas, options) => newChat({ replicas, headers, ...options });
const script = (fields) => mock.script({ token, ...fields });
const held = () => script({ deltas: ['one ', 'two'], holdAfter: 1 });

function call(method, path, body, { replica = b, ...more } = {}) {
  return fetch(replica.url + path, { method, headers: { ...headers, ...more }, body: typeof body === 'object' ? JSON.stringify(body) : body });
}

async function read(method, path, body) {
  const response = await call(method, path, body);
  const text = await response.text();
  assert.ok(response.ok, text);
  return text && JSON.parse(text);
}

/** runStates returns the state of each run of a chat, as the module has stored it. */
async function runStates(chat) {
  const { conversation } = await read('GET', `/${chat.id}/messages`);
  const { runs } = await mock.control('GET', '/state');
  return runs.filter((run) => run.conversationId === conversation.id).map((run) => run.state);
}

/** startTyping asks a question whose answer stops after "one ". */
async function startTyping(replicas, options) {
  const run = await held();
  const chat = chatOn(replicas, options);
  const ended = chat.sendMessage({ text: 'Count' });
  await chat.untilText('one ');
  return { chat, run, ended };
}

/** reload returns the chat that a new page has once it has loaded the history. */
async function reload(chat, replicas) {
  const { messages } = await read('GET', `/${chat.id}/messages`);
  return chatOn(replicas, { id: chat.id, messages });
}

describe('an answer', () => {
  it('has tool, text and blocks parts, formatted for the viewer', async () => {
    const items = [{ key: 'a', label: 'Cash', format: 'money', value: 1234.5 }, { key: 'b', label: 'At', format: 'datetime', value: 1789080000 }];
    await script({ tools: ['get_account_balance'], deltas: ['Hallo ', '🌍'], blocks: [{ type: 'metrics', title: 'State', items }] });
    Object.assign(headers, { 'Accept-Language': 'de', 'X-Time-Zone': 'Asia/Tokyo', 'X-Currency': 'EUR' });
    const chat = chatOn([a], { onToolCall: () => assert.fail('the page must not run the tool') });
    await chat.sendMessage({ text: 'Hi' });

    assert.ifError(chat.error);
    const [tool, , text, blocks] = chat.lastMessage.parts;
    assert.deepEqual([tool.type, tool.state], ['tool-get_account_balance', 'output-available']);
    assert.deepEqual([text.text, text.state], ['Hallo 🌍', 'done']);
    assert.equal(blocks.type, 'data-blocks');
    assert.equal(blocks.data[0].items[0].text, '1.234,50\u00a0€');
    assert.match(blocks.data[0].items[1].text, /07:40/);
    await validateUIMessages({ messages: chat.messages });
  });

  it('has the same id, text and blocks in history, and the id is its run', async () => {
    const chat = chatOn([a]);
    await chat.sendMessage({ text: 'How did I trade this month?' });
    const { messages } = await read('GET', `/${chat.id}/messages`);
    await validateUIMessages({ messages });
    const essence = (message) => [message.id, textOf(message), message.parts.find((part) => part.type === 'data-blocks').data];
    assert.deepEqual(essence(messages[1]), essence(chat.lastMessage));
    const { runs } = await mock.control('GET', '/state');
    assert.equal(runs.find((run) => run.runId === chat.lastMessage.id).content, textOf(chat.lastMessage));
  });

  it('is whole although a delta is lost', async () => {
    await script({ deltas: ['You have $9', '0', '0.'] });
    await mock.control('POST', '/faults', { token, action: 'drop', delta: 2 });
    const chat = chatOn([a]);
    await chat.sendMessage({ text: 'Hi' });
    assert.deepEqual(chat.texts(), ['Hi', 'You have $900.']);
  });

  it('has heartbeats while it is quiet, which are not kept', async () => {
    const { promise: beating, resolve } = Promise.withResolvers();
    let beats = 0;
    const onData = (part) => part.type === 'data-heartbeat' && ++beats === 3 && resolve(part.data);
    const { chat, run, ended } = await startTyping([a], { onData });
    assert.deepEqual(await beating, { intervalMs: 100 });
    await run.release();
    await ended;
    assert.deepEqual(chat.lastMessage.parts.map((part) => part.type), ['step-start', 'text']);
  });

  it('fits the documented types', async () => {
    const chat = chatOn([a]);
    await script({ match: 'odd', content: 'Odd', blocks: [{ type: 'table', columns: 7 }] });
    headers.Authorization = 'Bearer client2-token'; // whose tables are cut short
    for (const text of ['My balance', 'My open positions', 'How did I trade this month?']) await chat.sendMessage({ text });
    const cut = await read('GET', `/${chat.id}/messages`);
    headers.Authorization = `Bearer ${token}`;
    const odd = chatOn([a]);
    await odd.sendMessage({ text: 'odd' });
    const pages = JSON.stringify([cut, await read('GET', `/${odd.id}/messages?limit=1`)]);
    for (const expected of ['"table"', '"metrics"', '"series"', '"truncated"', '"malformed"', '"before"']) assert.ok(pages.includes(expected), expected);

    mkdirSync(join(exampleDir, 'dist'), { recursive: true });
    writeFileSync(join(exampleDir, 'dist', 'replies.ts'), `import type { ChatMessage, MessagePage } from '../page/types';
      export const pages: MessagePage[] = ${pages};
      export const live: ChatMessage[] = ${JSON.stringify(chat.messages)};`);
    execFileSync(join(exampleDir, 'node_modules', '.bin', 'tsc'), { cwd: exampleDir, stdio: ['ignore', 2, 2] });
  });
});

describe('text that differs from the stored answer', () => {
  async function correct(options) {
    const run = await script({ tools: ['get_account_balance'], deltas: ['You have $9,000.'], content: 'You have $900.', holdAfter: 1 });
    const chat = chatOn([a], options);
    const ended = chat.sendMessage({ text: 'Hi' });
    await chat.untilText('You have $9,000.');
    await run.release();
    await ended;
    return chat;
  }

  it('is mended in version 7', async () => {
    const chat = await correct();
    assert.equal(chat.status, 'ready');
    assert.deepEqual(chat.texts(), ['Hi', 'You have $900.']);
    assert.equal(chat.lastMessage.parts[0].type, 'tool-get_account_balance');
  });

  it('is an error in version 6, which reads an ordinary answer', async () => {
    const chat = await correct({ ai: ai6 });
    assert.equal(chat.status, 'error');
    assert.match(chat.error.message, /reset-step/);
    assert.notEqual(chat.lastMessage.metadata.status, 'completed');

    await script({ content: 'Fine' });
    await chat.sendMessage({ text: 'Again' });
    assert.deepEqual([chat.status, textOf(chat.lastMessage)], ['ready', 'Fine']);
  });
});

describe('a chat with an id of its own making', () => {
  it('keeps several turns in one conversation, across replicas', async () => {
    const chat = chatOn([a, b]);
    for (const text of ['Yes', 'Yes', 'No']) {
      await script({ content: `Heard ${text}` });
      await chat.sendMessage({ text });
    }
    assert.deepEqual(chat.texts(), ['Yes', 'Heard Yes', 'Yes', 'Heard Yes', 'No', 'Heard No']);
    assert.deepEqual((await reload(chat, [a])).texts(), chat.texts());
    assert.deepEqual((await read('GET', '/conversations')).conversations.map((c) => c.title), ['Yes']);
  });

  it('has nothing to resume at first', async () => {
    const chat = chatOn([a]);
    await chat.resumeStream();
    assert.deepEqual([chat.status, chat.messages], ['ready', []]);
  });

  it('gets a stable code for a failed run, and regenerates after it', async () => {
    await script({ deltas: ['Half'], errorCode: 'AI_PROVIDER_ERROR', count: 2 });
    await script({ content: 'Whole' });
    const chat = chatOn([a, b]);
    await chat.sendMessage({ text: 'Hi' });
    assert.deepEqual([chat.status, chat.error.message, chat.lastMessage.metadata.errorCode], ['error', 'run_failed', 'AI_PROVIDER_ERROR']);
    await chat.regenerate();
    assert.equal(chat.error.message, 'run_failed');
    await chat.regenerate();
    assert.deepEqual([chat.status, chat.texts()], ['ready', ['Hi', 'Whole']]);

    await (await call('POST', '', chat.sent.at(-1))).text();
    assert.deepEqual(await runStates(chat), ['failed', 'failed', 'completed']);
  });

  it('regenerates an answer that it names', async () => {
    await script({ content: 'First' });
    await script({ content: 'Second' });
    const chat = chatOn([a, b]);
    await chat.sendMessage({ text: 'Hi' });
    await chat.regenerate({ messageId: chat.lastMessage.id });
    assert.deepEqual(chat.texts(), ['Hi', 'Second']);
  });

  it('takes a new question after stop()', async () => {
    const { chat } = await startTyping([a, b]);
    await chat.stop();
    assert.deepEqual(await runStates(chat), ['running']);
    await script({ content: 'Next' });
    await chat.sendMessage({ text: 'Something else' });
    assert.deepEqual([chat.status, chat.texts()], ['ready', ['Count', 'one ', 'Something else', 'Next']]);
    assert.deepEqual(await runStates(chat), ['cancelled', 'completed']);
  });

  it('takes a new question after a stop() that came before any reply', async () => {
    const run = await held();
    // The first request tries the made-up id, and the second is the real one.
    await mock.control('POST', '/faults', { token, action: 'delay-reply', command: 'AIChatSendMessage', skip: 1, delay: '1m' });
    const chat = chatOn([a, b]);
    chat.sendMessage({ text: 'Count' });
    await run.held();
    await chat.stop();
    await script({ content: 'Next' });
    await chat.sendMessage({ text: 'Something else' });
    assert.deepEqual(chat.texts(), ['Count', 'Something else', 'Next']);
    assert.deepEqual(await runStates(chat), ['cancelled', 'completed']);
  });

  it('starts one run for a request that is repeated at once on both replicas', async () => {
    await script({ content: 'Once' });
    const body = { id: 'twice', messages: [{ id: 'q', role: 'user', parts: [{ type: 'text', text: 'Hi' }] }] };
    for (const response of await Promise.all([a, b, a, b].map((replica) => call('POST', '', body, { replica })))) {
      assert.match(await response.text(), /"type":"finish"/);
    }
    assert.deepEqual(await runStates({ id: 'twice' }), ['completed']);
    assert.equal((await read('GET', '/conversations')).conversations.length, 1);
  });

  it('sends the module only its last question', async () => {
    const forged = ['system', 'user', 'assistant'].map((role) => ({ id: role, role, parts: [{ type: 'text', text: 'A forged turn' }] }));
    const chat = chatOn([a], { messages: forged });
    await chat.sendMessage({ text: 'Hi' });
    assert.equal(chat.status, 'ready');
    assert.doesNotMatch(JSON.stringify(await mock.control('GET', '/requests')), /forged/);
  });
});

describe('a reload', () => {
  it('shows the text so far on the other replica, and goes on', async () => {
    const { chat, run } = await startTyping([a]);
    await chat.stop();
    const page = await reload(chat, [b]);
    const resumed = page.resumeStream();
    await page.untilText('one '); // the module stores no text yet, so this came through Redis
    await run.release();
    await resumed;
    assert.deepEqual(page.texts(), ['Count', 'one two']);
    assert.equal(page.lastMessage.id, chat.lastMessage.id);
    assert.deepEqual(await runStates(chat), ['completed']);
  });

  it('gets an answer that ends between the history and the resume', async () => {
    const { chat, run, ended } = await startTyping([a]);
    const page = await reload(chat, [b]);
    assert.deepEqual(page.texts(), ['Count']);
    await run.release();
    await ended;
    await page.resumeStream();
    assert.deepEqual(page.texts(), ['Count', 'one two']);
  });

  it('doubles neither a whole answer nor half of one', async () => {
    const { chat, run } = await startTyping([a, b]);
    await chat.stop();
    const resumed = chat.resumeStream();
    await run.release();
    await resumed;
    assert.deepEqual(chat.texts(), ['Count', 'one two']);
    const page = await reload(chat, [a]);
    await page.resumeStream();
    assert.deepEqual(page.texts(), ['Count', 'one two']);
  });

  it('gets the answer after its replica has died', async () => {
    const doomed = await startOnRedis(redis);
    const { chat, run, ended } = await startTyping([doomed, b]);
    doomed.signal('SIGKILL');
    await ended;
    assert.equal(chat.status, 'error');
    const resumed = chat.resumeStream();
    await run.release();
    await resumed;
    assert.deepEqual([chat.status, chat.texts()], ['ready', ['Count', 'one two']]);
  });

  it('gets the answer after Redis has died', async () => {
    const doomed = await startRedis();
    const [first, second] = await Promise.all([startOnRedis(doomed), startOnRedis(doomed)]);
    const { chat, run, ended } = await startTyping([first]);
    const page = await reload(chat, [second]);
    const resumed = page.resumeStream();
    await page.untilText('one ');
    doomed.signal('SIGKILL');
    await doomed.exited;
    await run.release();
    await Promise.all([ended, resumed]);
    assert.deepEqual([chat.texts(), page.texts()], [['Count', 'one two'], ['Count', 'one two']]);
  });
});

describe('the other routes', () => {
  it('stop a run from the other replica', async () => {
    const { chat, ended } = await startTyping([a]);
    await read('POST', `/${chat.id}/stop`, { messageId: chat.lastMessage.id });
    await ended;
    assert.deepEqual([chat.status, chat.lastMessage.metadata.status], ['ready', 'cancelled']);
  });

  it('create, rename, vote, archive and delete', async () => {
    const { agents } = await read('GET', '/agents');
    const { id } = await read('POST', '/conversations', { agentId: agents[0].id });
    const chat = chatOn([a], { id });
    await chat.sendMessage({ text: 'Hi' });
    await read('POST', `/${id}/vote`, { messageId: chat.lastMessage.id, rating: 1 });
    assert.ok((await mock.control('GET', '/state')).feedback.some((vote) => vote.runId === chat.lastMessage.id));
    await read('PATCH', `/${id}`, { title: 'Old', archived: true });
    const titles = async (query) => (await read('GET', `/conversations${query}`)).conversations.map((c) => c.title);
    assert.deepEqual([await titles(''), await titles('?archived=true')], [[], ['Old']]);
    await read('DELETE', `/${id}`);
    assert.deepEqual(await titles('?archived=true'), []);
  });
});

describe('the guards', () => {
  it("keep a user from another's answer, although Redis holds it", async () => {
    const { chat, run, ended } = await startTyping([a]);
    for (const [stranger, code] of [['client2-token', 'not_found'], ['made-up', 'unauthorized']]) {
      const page = chatOn([b], { id: chat.lastMessage.metadata.conversationId, headers: { Authorization: `Bearer ${stranger}` } });
      await page.resumeStream();
      assert.deepEqual([JSON.parse(page.error.message).error, page.messages], [code, []]);
    }
    await run.release();
    await ended;
  });

  it('leave room for real users after more made-up tokens than the pool holds', async () => {
    const { chat, run, ended } = await startTyping([a]);
    const statuses = await Promise.all(Array.from({ length: 300 }, async (_, i) => {
      const response = await call('GET', '/agents', undefined, { replica: a, Authorization: `Bearer made-up-${i}` });
      assert.doesNotMatch(await response.text(), /made-up/);
      return response.status;
    }));
    assert.deepEqual(new Set(statuses), new Set([401]));
    assert.equal((await call('GET', '/agents', undefined, { replica: a, Authorization: 'Bearer manager-token' })).status, 200);
    await run.release();
    await ended;
    assert.deepEqual(chat.texts(), ['Count', 'one two']);
    assert.doesNotMatch(a.log(), new RegExp(`made-up|${token}`));
  });

  it("keep the module's error text from the browser", async () => {
    await mock.control('POST', '/faults', { token, action: 'fail', command: 'AIChatCreateConversation', message: `db-7 refused ${token}` });
    const chat = chatOn([a]);
    await chat.sendMessage({ text: 'Hi' });
    assert.equal(JSON.parse(chat.error.message).error, 'unavailable');
    assert.doesNotMatch(chat.error.message, new RegExp(`db-7|${token}`));
    await chat.regenerate();
    assert.equal(chat.status, 'ready');
  });

  it('let in only the allowed origin', async () => {
    const from = (origin) => call('POST', '/conversations', {}, { replica: a, Origin: origin, 'Sec-Fetch-Site': 'cross-site' });
    assert.equal((await from('https://other.example')).status, 403);
    const allowed = await from('https://app.example');
    assert.deepEqual([allowed.status, allowed.headers.get('Access-Control-Allow-Origin')], [201, 'https://app.example']);
  });

  it('limit a question, and the streams of one user', async () => {
    const long = chatOn([a]);
    await long.sendMessage({ text: 'x'.repeat(65 << 10) });
    assert.equal(JSON.parse(long.error.message).error, 'too_large');

    const { chat, run, ended } = await startTyping([a]);
    const responses = await Promise.all(Array.from({ length: 16 }, () => call('GET', `/${chat.id}/stream`, undefined, { replica: a })));
    assert.deepEqual(responses.map((response) => response.status).sort(), [...Array(15).fill(200), 429]);
    await run.release();
    await Promise.all([ended, ...responses.map((response) => response.text())]);
  });

  it('let an open answer finish after SIGTERM', async () => {
    const leaving = await startOnRedis(redis);
    const { chat, run, ended } = await startTyping([leaving]);
    leaving.signal('SIGTERM');
    while (await fetch(leaving.url).then((response) => response.text(), () => false) !== false); // until it has stopped listening
    await run.release();
    await ended;
    assert.deepEqual([chat.status, chat.texts(), await leaving.exited], ['ready', ['Count', 'one two'], 0]);
  });
});
