import { isToolUIPart } from "ai";
import { ChevronLeft, ChevronRight, Pencil, RefreshCw } from "lucide-react";
import { useState } from "react";
import Markdown from "react-markdown";
import { submitOnEnter, textOf } from "./Composer.jsx";
import { IconButton } from "./IconButton.jsx";
import { ToolCard } from "./ToolCard.jsx";

export function Message({ message, chat, isLive }) {
  const [isEditing, setEditing] = useState(false);
  const isUser = message.role === "user";

  function save(form) {
    setEditing(false);
    const text = form.get("text").trim();
    if (text !== textOf(message)) chat.edit(message, text);
  }

  if (isEditing) {
    return (
      <form className="editor" action={save}>
        <textarea
          name="text"
          aria-label="Edited message"
          dir="auto"
          defaultValue={textOf(message)}
          required
          autoFocus
          onKeyDown={submitOnEnter}
        />
        <button type="button" onClick={() => setEditing(false)}>
          Cancel
        </button>
        <button className="primary" disabled={chat.isBusy}>
          Save and send
        </button>
      </form>
    );
  }

  return (
    <article className={message.role}>
      {message.parts.map((part, at) => (
        <Part key={at} part={part} isUser={isUser} isLive={isLive} chat={chat} />
      ))}
      {!isLive && (
        <fieldset className="actions" disabled={chat.isBusy}>
          <Versions message={message} onSwitch={chat.switchTo} />
          {isUser ? (
            <IconButton icon={Pencil} label="Edit" onClick={() => setEditing(true)} />
          ) : (
            <IconButton icon={RefreshCw} label="Regenerate" onClick={() => chat.regenerate(message.id)} />
          )}
        </fieldset>
      )}
    </article>
  );
}

function Part({ part, isUser, isLive, chat }) {
  if (isToolUIPart(part)) return <ToolCard part={part} isLive={isLive} chat={chat} />;
  switch (part.type) {
    case "text":
      // A model's image could carry the conversation to another site in its address.
      return (
        <div className="text" dir="auto">
          {isUser ? part.text : <Markdown disallowedElements={["img"]}>{part.text}</Markdown>}
        </div>
      );
    case "reasoning":
      return (
        <details>
          <summary>Reasoning</summary>
          {part.text}
        </details>
      );
    case "file":
      return <img src={part.url} alt={part.filename ?? "An attachment"} />;
    case "source-url":
      return (
        <a href={part.url} target="_blank" rel="noreferrer">
          {part.title ?? part.url}
        </a>
      );
    case "source-document":
      return <cite>{part.title}</cite>;
  }
}

function Versions({ message, onSwitch }) {
  const versions = message.metadata?.versions ?? [];
  const at = versions.indexOf(message.id);
  if (versions.length < 2) return null;
  return (
    <>
      <IconButton
        icon={ChevronLeft}
        label="Previous version"
        disabled={at === 0}
        onClick={() => onSwitch(versions[at - 1])}
      />
      <span>
        {at + 1} / {versions.length}
      </span>
      <IconButton
        icon={ChevronRight}
        label="Next version"
        disabled={at === versions.length - 1}
        onClick={() => onSwitch(versions[at + 1])}
      />
    </>
  );
}
