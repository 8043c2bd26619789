import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { useEffect, useRef, useState } from "react";
import { api } from "./api.js";

const POLL_MS = 2000;

const transport = new DefaultChatTransport({
  api: "/api/chats",
  // The server has the history. It needs only the new message, or the one whose calls have been decided.
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
    api: `/api/chats/${id}/messages`,
    body: { trigger, messageId, message: messages.find((one) => one.id === messageId) ?? messages.at(-1) },
  }),
});

/** useChat, kept in step with the store: whenever no reply is arriving, the page shows what is stored. */
export function useStoredChat({ id, isNew, onChange }) {
  const path = `/chats/${id}`;
  const [stored, setStored] = useState(isNew ? {} : null);
  const [exists, setExists] = useState(!isNew);
  const [problem, setProblem] = useState(null);
  const [unsent, setUnsent] = useState(null);
  const seen = useRef("");
  const sent = useRef(null);
  const chat = useChat({
    id,
    transport,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onError: (error) =>
      setProblem(error instanceof TypeError ? "The connection was lost. Reconnecting…" : error.message),
  });
  const isBusy = chat.status === "submitted" || chat.status === "streaming";
  const latest = useRef();
  latest.current = { isBusy, messages: chat.messages };

  /** A message that the server did not take goes back to the composer. */
  function handBack(messages) {
    if (sent.current && !messages.some((one) => one.id === sent.current.id)) setUnsent({ ...sent.current });
    sent.current = null;
  }

  async function catchUp(isWanted = () => true) {
    const page = await api("GET", `${path}/messages?seen=${seen.current}`);
    if (!page || !isWanted()) return;
    seen.current = page.state;
    handBack(page.messages);
    // Older messages that have been loaded stay, as long as they still lead to this page.
    const older = Math.max(
      latest.current.messages.findIndex((one) => one.id === page.messages[0]?.id),
      0,
    );
    chat.setMessages([...latest.current.messages.slice(0, older), ...page.messages]);
    setStored((before) => ({ ...page, hasOlder: older ? before.hasOlder : page.hasOlder }));
    setProblem((said) => (page.running || said?.endsWith("…") ? null : said));
    onChange(page.title);
    if (page.running) chat.resumeStream();
  }

  useEffect(() => {
    if (isBusy || !exists) return;
    let timer,
      isActive = true;
    async function poll() {
      await catchUp(() => isActive).catch((error) => error.status === 404 && setStored({ isMissing: true }));
      if (isActive) timer = setTimeout(poll, POLL_MS);
    }
    seen.current = "";
    // After a failure it waits, so that a server in trouble is not asked in a tight loop.
    timer = setTimeout(poll, chat.status === "error" ? POLL_MS / 4 : 0);
    return () => {
      isActive = false;
      clearTimeout(timer);
    };
  }, [isBusy, exists]);

  // Leaving the chat closes its stream. The run goes on.
  useEffect(() => () => void chat.stop(), []);

  /** Each action clears the last problem, and shows its own. */
  const action =
    (act) =>
    async (...values) => {
      setProblem(null);
      await act(...values).catch((error) => setProblem(error.message));
    };

  return {
    ...stored,
    messages: chat.messages,
    isLoaded: stored !== null,
    isBusy,
    problem,
    unsent,
    decide: action(chat.addToolApprovalResponse),
    regenerate: action((messageId) => chat.regenerate({ messageId })),
    goOn: action(() => chat.sendMessage()),

    send: action(async (message, title) => {
      if (sent.current?.id === message.id) return;
      sent.current = message;
      if (!exists) {
        await api("PUT", path, { title }).catch((error) => {
          handBack([]);
          throw error;
        });
        history.replaceState(null, "", `#${id}`);
        onChange(title);
      }
      chat.sendMessage(message);
      setExists(true);
    }),

    edit: action((message, text) =>
      chat.sendMessage({
        messageId: message.id,
        text,
        files: message.parts.filter((part) => part.type === "file"),
      }),
    ),

    // useChat's own stop only hangs up. This one ends the run, whose stream then ends by itself.
    stop: action(async () => {
      while (latest.current.isBusy && !(await api("POST", `${path}/stop`)).stopped) {
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
    }),

    switchTo: action(async (version) => {
      await api("PUT", `${path}/version`, { id: version });
      await catchUp();
    }),

    loadOlder: action(async () => {
      const page = await api("GET", `${path}/messages?before=${encodeURIComponent(chat.messages[0].id)}`);
      chat.setMessages((messages) =>
        messages[0].id === chat.messages[0].id ? [...page.messages, ...messages] : messages,
      );
      setStored((before) => ({ ...before, hasOlder: page.hasOlder }));
    }),
  };
}
