import type { UIMessage } from 'ai';

export type ChatMessage = UIMessage<
  Metadata,
  { blocks: Block[]; html: { html: string; length: number }; heartbeat: { intervalMs: number } }
>;

export interface Metadata {
  conversationId?: string;
  createdAt?: string; // in history
  status?: 'streaming' | 'completed' | 'cancelled' | 'failed'; // of an answer
  errorCode?: string; // of a failed answer
  answerId?: string; // of a question in history, even if its run failed or is in progress
}

export interface MessagePage {
  messages: ChatMessage[];
  conversation: Conversation;
  hasMore: boolean;
  before?: string; // for the page of older messages
  activeMessageId?: string; // the answer in progress
}

export interface Conversation {
  id: string;
  title: string;
  agentId: string;
  archived: boolean;
  createdAt?: string;
  updatedAt?: string;
}

export type Block = { title: string; note?: string; truncated?: true } & (
  | { type: 'table'; columns: Column[]; rows: Cell[][]; malformed?: true } // a malformed block has only its note
  | { type: 'metrics'; items: (Label & Cell & { monospace?: true })[] }
  | { type: 'series'; x: Label; series: Label[]; points: { x: Coordinate; y: Coordinate[] }[] }
);

export interface Label {
  key: string;
  label: string;
}

export interface Column extends Label {
  align: 'start' | 'end';
  monospace?: true;
}

export interface Cell {
  text: string;
  tone?: 'positive' | 'negative';
}

export interface Coordinate {
  value: number | string | boolean | null; // to plot; a time is in seconds
  text: string;
}
