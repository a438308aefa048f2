// A plain Node client of the module: one socket, JSON.parse, and a map of pending calls.
// Like the plain Go client, it has no timeouts or retries. Amounts stay floating-point numbers.
import net from 'node:net';

const NEWLINE = 10;

export class Platform {
  #socket;
  #token;
  #lastID = 0;
  #pending = new Map();
  #listeners = new Map();
  #unfinished = []; // the pieces of a line whose end has not come

  constructor(address, token) {
    const [host, port] = address.split(':');
    this.#token = token;
    this.#socket = net.connect({ host, port: Number(port), noDelay: true });
    this.#socket.on('data', (piece) => this.#read(piece));
  }

  call(command, data) {
    const extID = String(++this.#lastID).padStart(12, '0');
    this.#socket.write(JSON.stringify({ command, extID, __token: this.#token, data }) + '\r\n');
    return new Promise((resolve, reject) => this.#pending.set(extID, { resolve, reject }));
  }

  // ask passes each delta to onDelta, and returns the run as the server stored it.
  async ask(conversationId, content, { onStart, onDelta }) {
    let runId, finish;
    const early = []; // events can come before the reply that names the run
    const finished = new Promise((resolve) => (finish = resolve));
    const handle = (event) => {
      if (!runId) early.push(event);
      else if (event.data.runId !== runId) return;
      else if (event.type === 'ai.run.delta') onDelta(event.data.delta);
      else if (event.type === 'ai.run.completed') finish();
    };
    this.#listeners.set(conversationId, handle);
    ({ runId } = await this.call('AIChatSendMessage', { conversationId, content, requestId: crypto.randomUUID() }));
    onStart?.(runId);
    early.splice(0).forEach(handle);
    await finished;
    this.#listeners.delete(conversationId);
    return this.call('AIChatGetRun', { runId });
  }

  // Each byte is decoded once, and all the whole lines of a read are decoded together.
  #read(piece) {
    const end = piece.lastIndexOf(NEWLINE) + 1;
    if (end === 0) {
      this.#unfinished.push(piece);
      return;
    }
    const text = this.#unfinished.length
      ? Buffer.concat([...this.#unfinished.splice(0), piece.subarray(0, end)]).toString()
      : piece.toString('utf8', 0, end);
    if (end < piece.length) this.#unfinished.push(piece.subarray(end));
    for (let from = 0, to; (to = text.indexOf('\n', from)) >= 0; from = to + 1) {
      if (text[from] === '{') this.#dispatch(JSON.parse(text.slice(from, to))); // quotes are arrays
    }
  }

  #dispatch(frame) {
    if (frame.extID) {
      const { resolve, reject } = this.#pending.get(frame.extID);
      this.#pending.delete(frame.extID);
      if (frame.status === 200) resolve(frame.data);
      else reject(new Error(`status ${frame.status}`));
    } else if (frame.event === 'module:event') {
      this.#listeners.get(frame.data.conversationId)?.(frame);
    }
  }
}
