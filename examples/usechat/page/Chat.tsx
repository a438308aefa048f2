import { useChat } from '@ai-sdk/react';
import { Message } from './Message';
import type { ChatMessage } from './types';

export function Chat() {
  const { messages, sendMessage, error } = useChat<ChatMessage>(); // talks to /api/chat
  return (
    <form action={(form) => void sendMessage({ text: String(form.get('question')) })}>
      {messages.map((message) => <Message key={message.id} message={message} />)}
      {error && <p role="alert">{error.message}</p>}
      <input name="question" aria-label="Question" required />
    </form>
  );
}
