// The AI SDK's own chat client, driven by a line of JSON for each step. Its argument is the package to load.
import { createInterface } from "node:readline";

const ai = await import(process.argv[2]);

class Chat extends ai.AbstractChat {
  constructor({ messages, ...options }) {
    const state = {
      status: "ready",
      messages,
      pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (at, message) => (state.messages = state.messages.with(at, structuredClone(message))),
      snapshot: structuredClone,
    };
    super({ ...options, state });
  }
}

const chats = [];

const steps = {
  open({ api, messages }) {
    const transport = new ai.DefaultChatTransport({ api });
    const sendAutomaticallyWhen = ai.lastAssistantMessageIsCompleteWithApprovalResponses;
    return chats.push(new Chat({ id: "chat", messages, transport, sendAutomaticallyWhen })) - 1;
  },
  async call({ chat, method, argument, wait }) {
    const done = chats[chat][method](argument ?? undefined);
    if (wait) await done;
    return null;
  },
  look({ chat }) {
    const { status, messages, error } = chats[chat];
    return { status, messages, error: error?.message ?? null };
  },
  async validate({ messages }) {
    await ai.convertToModelMessages(await ai.validateUIMessages({ messages }));
    return null;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { step, ...options } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await steps[step](options) }));
  } catch (error) {
    console.log(JSON.stringify({ failure: String(error.stack) }));
  }
}
process.exit();
