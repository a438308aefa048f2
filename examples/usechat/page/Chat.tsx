import { useChat } from '@ai-sdk/react';
import { Blocks } from './Blocks';
import type { ChatMessage } from './types';

export function Chat() {
  const { messages, sendMessage, error } = useChat<ChatMessage>(); // talks to /api/chat
  return (
    <form action={(form) => void sendMessage({ text: String(form.get('question')) })}>
      {messages.flatMap((message) => message.parts).map((part, i) =>
        part.type === 'text' ? <p key={i}>{part.text}</p> : part.type === 'data-blocks' && <Blocks key={i} blocks={part.data} />)}
      {error && <p role="alert">{error.message}</p>}
      <input name="question" aria-label="Question" required />
    </form>
  );
}
