import { convertFileListToFileUIParts, generateId } from "ai";
import { ArrowUp, ImagePlus, Square, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { IconButton } from "./IconButton.jsx";

// The server takes 16 MiB, and a data URL is a third larger than its file.
const MAX_URL_LENGTH = 14_000_000;

// A draft has its id from the start, so to send it twice is to send it once.
const newDraft = () => ({ id: generateId(), text: "", files: [] });

export const textOf = (message) =>
  message.parts.map((part) => (part.type === "text" ? part.text : "")).join("");

export function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

export function Composer({ isBusy, unsent, onSend, onStop }) {
  const [draft, setDraft] = useState(newDraft);
  const picker = useRef();
  const change = (values) => setDraft((before) => ({ ...before, ...values }));
  const isTooLarge = draft.files.reduce((sum, file) => sum + file.url.length, 0) > MAX_URL_LENGTH;
  const canSend = !isBusy && !isTooLarge && Boolean(draft.text.trim() || draft.files.length);

  useEffect(() => {
    if (!unsent) return;
    const files = [...unsent.parts.filter((part) => part.type === "file"), ...draft.files];
    change({ files, text: [textOf(unsent), draft.text].join("\n").trim() });
  }, [unsent]);

  function submit(event) {
    event.preventDefault();
    if (!canSend) return;
    onSend({ ...draft, text: draft.text.trim() });
    setDraft(newDraft());
  }

  async function attach({ target }) {
    change({ files: [...draft.files, ...(await convertFileListToFileUIParts(target.files))] });
    target.value = "";
  }

  return (
    <form className="composer" onSubmit={submit}>
      {draft.files.length > 0 && (
        <ul>
          {draft.files.map((file, at) => (
            <li key={at}>
              <img src={file.url} alt={file.filename} />
              <IconButton
                icon={X}
                label={`Remove ${file.filename}`}
                onClick={() => change({ files: draft.files.toSpliced(at, 1) })}
              />
            </li>
          ))}
          {isTooLarge && <li role="alert">Images may be 10 MB in all.</li>}
        </ul>
      )}
      <input
        ref={picker}
        type="file"
        accept="image/png,image/jpeg,image/gif,image/webp"
        multiple
        hidden
        onChange={attach}
      />
      <IconButton icon={ImagePlus} label="Attach an image" onClick={() => picker.current.click()} />
      <textarea
        aria-label="Message"
        placeholder="Write a message"
        dir="auto"
        rows={1}
        autoFocus
        value={draft.text}
        onChange={(event) => change({ text: event.target.value })}
        onKeyDown={submitOnEnter}
      />
      {isBusy ? (
        // The second click of a double click on Send would land here.
        <IconButton
          key="stop"
          className="primary"
          icon={Square}
          label="Stop"
          onClick={(event) => event.detail < 2 && onStop()}
        />
      ) : (
        <IconButton
          key="send"
          className="primary"
          icon={ArrowUp}
          label="Send"
          type="submit"
          disabled={!canSend}
        />
      )}
    </form>
  );
}
