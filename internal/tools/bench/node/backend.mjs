// The Node backend that `aichat serve` is measured against. It has the same two routes, a socket to
// the module for each user, and the AI SDK's stream. It prints its URL once it is ready.
import http from 'node:http';
import { json } from 'node:stream/consumers';
import { createUIMessageStream, pipeUIMessageStreamToResponse } from 'ai';
import { Platform } from './platform.mjs';
import { formatsFor, view } from './view.mjs';

const PREFIX = '/api/chat';
const platforms = new Map();

function platformFor(token) {
  if (!platforms.has(token)) platforms.set(token, new Platform(process.argv[2], token));
  return platforms.get(token);
}

const blocksPart = (blocks, formats) => ({ type: 'data-blocks', id: 'blocks', data: view(blocks, formats) });

async function ask(request, response, platform, formats) {
  const { id: conversationId, messages } = await json(request);
  const stream = createUIMessageStream({
    async execute({ writer }) {
      let length = 0;
      const onDelta = (delta) => {
        length += delta.length;
        writer.write({ type: 'text-delta', id: 'text', delta });
      };
      const onStart = (messageId) => {
        writer.write({ type: 'start', messageId, messageMetadata: { conversationId, status: 'streaming' } });
        writer.write({ type: 'text-start', id: 'text' });
      };
      const run = await platform.ask(conversationId, messages.at(-1).parts[0].text, { onStart, onDelta });
      if (run.content.length > length) onDelta(run.content.slice(length));
      writer.write({ type: 'text-end', id: 'text' });
      if (run.blocks.length) writer.write(blocksPart(run.blocks, formats));
      writer.write({ type: 'finish', finishReason: 'stop', messageMetadata: { status: 'completed' } });
    },
  });
  await pipeUIMessageStreamToResponse({ response, stream });
}

async function history(response, platform, formats, conversationId, limit) {
  const page = await platform.call('AIChatGetConversation', { conversationId, limit });
  const messages = page.messages.map(({ messageId, runId, role, content, createdAt, metadata: { blocks } }) => {
    const isAnswer = role === 'assistant';
    const parts = [{ type: 'text', state: 'done', text: content }];
    if (blocks.length) parts.push(blocksPart(blocks, formats));
    const metadata = { conversationId, createdAt: new Date(createdAt * 1000), status: isAnswer ? 'completed' : undefined };
    return { id: isAnswer ? runId : messageId, role, metadata, parts };
  });
  const { title, archived } = page.conversation;
  const conversation = { id: conversationId, title, archived };
  response.setHeader('Content-Type', 'application/json');
  response.end(Buffer.from(JSON.stringify({ messages, conversation, hasMore: page.hasMore, before: page.messages[0].messageId })));
}

const server = http.createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
  const { headers } = request;
  const platform = platformFor(headers.authorization.slice('Bearer '.length));
  const formats = formatsFor(headers['accept-language'], headers['x-time-zone'], headers['x-currency']);
  if (request.method === 'POST') return ask(request, response, platform, formats);
  const url = new URL(request.url, 'http://localhost');
  const conversationId = url.pathname.slice(PREFIX.length).split('/')[1];
  return history(response, platform, formats, conversationId, Number(url.searchParams.get('limit') ?? 50));
});
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ url: `http://127.0.0.1:${server.address().port}${PREFIX}` })));
