import { generateId } from "ai";
import { Composer } from "./Composer.jsx";
import { Message } from "./Message.jsx";
import { useStoredChat } from "./useStoredChat.js";

const SUGGESTIONS = ["Where is order 1042?", "Please refund order 1043.", "What is your returns policy?"];

export function Conversation(props) {
  const chat = useStoredChat(props);
  const last = chat.messages.at(-1);

  function send({ id = generateId(), text, files = [] }) {
    const parts = [...files, ...(text ? [{ type: "text", text }] : [])];
    chat.send({ id, parts }, [...(text || "A photo")].slice(0, 80).join(""));
  }

  if (chat.isMissing) {
    return (
      <div className="empty">
        <h2>There is no such chat</h2>
        <p>It may have been deleted, or belong to someone else.</p>
      </div>
    );
  }

  return (
    <>
      {chat.isLoaded && !last ? (
        <div className="empty">
          <h2>How can we help?</h2>
          <p>Ask about an order, a return or a refund.</p>
          {SUGGESTIONS.map((text, number) => (
            <button key={text} onClick={() => send({ id: `${props.id}-${number}`, text })}>
              {text}
            </button>
          ))}
        </div>
      ) : (
        <div className="scroller">
          <div className="thread" role="log" aria-busy={chat.isBusy}>
            {chat.hasOlder && (
              <button className="quiet" onClick={chat.loadOlder}>
                Show earlier messages
              </button>
            )}
            {chat.messages.map((message) => (
              <Message
                key={message.id}
                message={message}
                chat={chat}
                isLive={chat.isBusy && message === last}
              />
            ))}
            {chat.isBusy && <div className="pulse" role="status" aria-label="Replying" />}
            {!chat.isBusy && !chat.running && chat.isUnfinished && (
              <p className="note">
                This answer was not finished.{" "}
                <button className="quiet" onClick={chat.goOn}>
                  Continue
                </button>
              </p>
            )}
          </div>
        </div>
      )}
      {chat.problem && (
        <p className="problem" role="alert">
          {chat.problem}
        </p>
      )}
      <Composer isBusy={chat.isBusy} unsent={chat.unsent} onSend={send} onStop={chat.stop} />
    </>
  );
}
