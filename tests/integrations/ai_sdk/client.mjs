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
  // The page of the manual's guide, as it is written there, with the routes at `origin`.
  async guide({ code, origin, text }) {
    const fetch = (path, options) => globalThis.fetch(origin + path, options);
    const scope = {
      ...ai,
      fetch,
      id: "one",
      history: [],
      useChat: (options) => new Chat(options),
      DefaultChatTransport: function (options) {
        return new ai.DefaultChatTransport({ ...options, fetch });
      },
    };
    const { chat, stop } = new Function(...Object.keys(scope), `${code}; return { chat, stop };`)(...Object.values(scope));
    await chat.sendMessage({ text });
    return { messages: chat.messages, error: chat.error?.message ?? null, stopped: await (await stop()).json() };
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
  async convert({ messages }) {
    return ai.convertToModelMessages(await ai.validateUIMessages({ messages }));
  },
  // One question, which a mock model answers in two steps. It gives the chat as an application would save it.
  async chat({ image }) {
    const mocks = await import(`${process.argv[2]}/test`);
    const said = (type, delta, providerMetadata) => [
      { type: `${type}-start`, id: type },
      { type: `${type}-delta`, id: type, delta },
      { type: `${type}-end`, id: type, providerMetadata },
    ];
    const call = (toolName) => ({ type: "tool-call", toolCallId: toolName, toolName, input: '{"city":"Oslo"}' });
    const finish = (unified) => ({
      type: "finish",
      finishReason: { unified },
      usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } },
    });
    const thought = said("reasoning", "Hm.", { anthropic: { signature: "U0lHTkVE" } });
    const replies = [
      [...thought, call("weather"), call("tide"), finish("tool-calls")],
      [...said("text", "Sunny."), finish("stop")],
    ];
    const doStream = async () => ({ stream: ai.simulateReadableStream({ chunks: replies.shift() }) });
    const tool = (execute) => ai.tool({ inputSchema: ai.jsonSchema({ type: "object" }), execute });
    const parts = [
      { type: "text", text: "Where?" },
      { type: "file", mediaType: "image/png", url: image },
    ];
    const ui = [{ id: "question", role: "user", parts }];
    const result = ai.streamText({
      model: new mocks.MockLanguageModelV3({ doStream }),
      messages: await ai.convertToModelMessages(ui),
      tools: { weather: tool(() => ({ degrees: 21 })), tide: tool(() => Promise.reject(new Error("No port."))) },
      stopWhen: ai.stepCountIs(2),
    });
    const stream = result.toUIMessageStream({ onError: (error) => error.message });
    for await (const answer of ai.readUIMessageStream({ stream })) ui[1] = answer;
    return { ui, model: await ai.convertToModelMessages(ui) };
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
