// Runs the example's React component against the example's backend.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, it } from 'node:test';
import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import { JSDOM } from 'jsdom';
import { build, exampleDir, start, stopAll } from './harness.mjs';

after(stopAll);

const read = (path) => readFileSync(join(exampleDir, path), 'utf8');

/** snippet returns the block of a Markdown file that has the given text in it. */
function snippet(path, text) {
  const block = [...read(path).matchAll(/^```\w*\n(.*?)^```$/gms)].find(([, code]) => code.includes(text));
  assert.ok(block, `${path} has no snippet with ${text}`);
  return block[1];
}

it("has the README's snippets and the manual's types", () => {
  assert.ok(read('main.go').replaceAll('\n\t', '\n').includes(snippet('../../README.md', 'web.New(')));
  assert.ok(read('page/Chat.tsx').replaceAll('\n  ', '\n').includes(snippet('../../README.md', 'useChat<')));
  assert.equal(read('page/types.ts'), snippet('../../docs/web.md', 'export type ChatMessage'));
});

it('answers two questions in one conversation, with their tables', async () => {
  const { line: origin } = await start(build('backend', '.'), ['-addr', '127.0.0.1:0'], /^http/);
  const outfile = join(exampleDir, 'dist', 'Chat.mjs');
  buildSync({ entryPoints: [join(exampleDir, 'page', 'Chat.tsx')], bundle: true, packages: 'external', format: 'esm', outfile });

  const { window } = new JSDOM('', { url: origin });
  const nodeFetch = fetch;
  Object.assign(globalThis, {
    window, document: window.document, FormData: window.FormData,
    fetch: (path, init) => nodeFetch(new URL(path, origin), init),
  });
  // These look for a document when they are loaded.
  const { fireEvent, render, waitFor } = await import('@testing-library/react');
  const { createElement } = await import('react');
  const { Chat } = await import(pathToFileURL(outfile));

  const page = render(createElement(Chat));
  for (const [question, caption] of [['Show my open positions', 'Open positions'], ['What is my balance?', 'Account state']]) {
    const input = page.getByLabelText('Question');
    fireEvent.change(input, { target: { value: question } });
    fireEvent.submit(input.form);
    const table = (await page.findByText(caption, { selector: 'caption' }, { timeout: 60_000 })).parentElement;
    assert.match(table.textContent, /\$[\d,]+\.\d\d/);
  }
  assert.equal(page.queryByRole('alert'), null);
  const { conversations } = await (await fetch('/api/chat/conversations')).json();
  assert.deepEqual(conversations.map((c) => c.title), ['Show my open positions']);
  await waitFor(() => assert.ok(!page.queryByRole('status')), { timeout: 60_000 });

  // A proxy may end a stream cleanly although its backend has died.
  const chunks = [{ type: 'start', messageId: 'cut', messageMetadata: { status: 'streaming' } },
    { type: 'text-start', id: 'text' }, { type: 'text-delta', id: 'text', delta: 'You owe $9' }];
  globalThis.fetch = async () => new Response(chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(''));
  fireEvent.change(page.getByLabelText('Question'), { target: { value: 'What do I owe?' } });
  fireEvent.submit(page.getByLabelText('Question').form);
  const answer = (await page.findByText('You owe $9', {}, { timeout: 60_000 })).parentElement;
  assert.match(answer.textContent, /not finished/);
  page.unmount();
  window.close();
});
