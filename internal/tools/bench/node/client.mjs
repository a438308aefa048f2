// Times the plain Node client. Each line of input is a job (see nodeJob in ../node.go), and each
// line of output is the nanoseconds that one pass of it took.
import { createInterface } from 'node:readline';
import { Platform } from './platform.mjs';

const [address, clock] = process.argv.slice(2);
const platform = new Platform(address, 'node-token');

function expect(got, want) {
  if (got !== want) throw new Error(`got ${String(got).slice(0, 80)}, want ${String(want).slice(0, 80)}`);
}

const passes = {
  async ask({ id, conversation, text }) {
    let typed = '';
    const run = await platform.ask(conversation, id, { onDelta: (delta) => (typed += delta) });
    expect(typed, text);
    expect(run.content.length, text.length);
  },

  async getRun({ id, callers, calls, rows }) {
    const caller = async () => {
      for (let i = 0; i < calls; i++) {
        const run = await platform.call('AIChatGetRun', { runId: id });
        expect(run.runId, id);
        expect(run.blocks[0]?.rows.length ?? 0, rows);
      }
    };
    await Promise.all(Array.from({ length: callers }, caller));
  },

  async history({ id, rows }) {
    const page = await platform.call('AIChatGetConversation', { conversationId: id });
    expect(page.messages.reduce((sum, message) => sum + (message.metadata.blocks[0]?.rows.length ?? 0), 0), rows);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const job = JSON.parse(line);
  const began = process.hrtime.bigint();
  const cpuBefore = process.cpuUsage();
  let count = 0;
  let elapsed;
  do {
    await passes[job.kind](job);
    count++;
    elapsed = Number(process.hrtime.bigint() - began);
  } while (elapsed < job.nanoseconds);
  const { user, system } = process.cpuUsage(cpuBefore);
  console.log((clock === 'cpu' ? (user + system) * 1000 : elapsed) / count);
}
process.exit();
