// Messages between the tabs of one browser, which share a session:
//
//   {type: "signedIn"}, {type: "signedOut"}
//   {type: "conversation", id}    It has a new question or title, or was deleted.

const channel = new BroadcastChannel("terminal");

export const tellOtherTabs = (message) => channel.postMessage(message);

export const onOtherTab = (listener) => (channel.onmessage = ({ data }) => listener(data));
