import { Blocks } from './Blocks';
import type { ChatMessage } from './types';

/** Message marks an answer that is not whole, because its text may end in the middle of a figure. */
export function Message({ message }: { message: ChatMessage }) {
  const unfinished = message.role === 'assistant' && message.metadata?.status !== 'completed';
  return (
    <article>
      {message.parts.map((part, i) =>
        part.type === 'text' ? <p key={i}>{part.text}</p> : part.type === 'data-blocks' && <Blocks key={i} blocks={part.data} />)}
      {unfinished && <p role="status">This answer is not finished.</p>}
    </article>
  );
}
