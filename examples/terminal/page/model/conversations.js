// The list of conversations, and renaming or deleting the open one.

import { call, ignore, path } from "./api.js";
import { openChat } from "./chat.js";
import { state, update } from "./state.js";
import { tellOtherTabs } from "./tabs.js";
import { cancel, run } from "./tasks.js";

/** Reads the list from its start, because a new question reorders it. It reads at least as many as are shown. */
export function loadConversations(count = state.conversations.items.length) {
  run("list", async (signal) => {
    const byId = new Map(); // a conversation that moves between two requests comes twice
    let offset = 0;
    let page;
    do {
      page = await call(signal, "GET", path`chat/conversations?offset=${offset}`);
      for (const conversation of page.conversations) byId.set(conversation.id, conversation);
      offset += page.conversations.length;
    } while (page.hasMore && page.conversations.length > 0 && offset < count);
    update((state) => (state.conversations = { items: [...byId.values()], hasMore: page.hasMore }));
  });
}

export const loadMoreConversations = () => loadConversations(state.conversations.items.length + 1);

export function conversationChanged(id) {
  loadConversations();
  tellOtherTabs({ type: "conversation", id });
}

/** Opens the "rename" or the "delete" dialog, or with no name closes it and gives up its request. */
export function showDialog(name) {
  cancel("rename");
  cancel("delete");
  update((state) => (state.dialog = name));
}

export function renameConversation(title) {
  const { chat } = state;
  run("rename", async (signal) => {
    const renamed = await call(signal, "PATCH", path`chat/${chat.id}`, { title });
    update(({ conversations }) => {
      chat.title = renamed.title;
      conversations.items = conversations.items.map((item) => (item.id === chat.id ? renamed : item));
      state.dialog = undefined;
    });
    conversationChanged(chat.id);
  });
}

export function deleteConversation() {
  const { id } = state.chat;
  run("delete", async (signal) => {
    await call(signal, "DELETE", path`chat/${id}`).catch(ignore("not_found")); // an earlier attempt may have worked
    update(({ conversations, local }) => {
      conversations.items = conversations.items.filter((item) => item.id !== id);
      delete local.drafts[id];
    });
    openChat("");
    conversationChanged(id);
  });
}
