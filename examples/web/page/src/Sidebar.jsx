import { LogOut, Plus, Trash2 } from "lucide-react";
import { useEffect, useState } from "react";
import { api } from "./api.js";
import { IconButton } from "./IconButton.jsx";

export function Sidebar({ user, openId, changes, onSignOut, onLeave }) {
  const [{ chats, next }, setList] = useState({ chats: [], next: null });
  const load = () => api("GET", "/chats").then(setList, console.warn);
  useEffect(() => void load(), [changes]);

  async function loadMore() {
    const more = await api("GET", `/chats?after=${next}`);
    setList({ ...more, chats: [...chats, ...more.chats] });
  }

  async function remove(chat) {
    if (!confirm(`Delete "${chat.title}"?`)) return;
    await api("DELETE", `/chats/${chat.id}`);
    if (chat.id === openId) location.hash = "";
    load();
  }

  return (
    <nav aria-label="Chats">
      <div className="brand">
        <img src="/icon.svg" alt="" width="28" height="28" /> Support
      </div>
      <a className="new-chat" href="#" onClick={onLeave}>
        <Plus size={17} aria-hidden /> New chat
      </a>
      <ul>
        {chats.map((chat) => (
          <li key={chat.id}>
            <a
              href={`#${chat.id}`}
              dir="auto"
              aria-current={chat.id === openId ? "page" : undefined}
              onClick={onLeave}
            >
              {chat.title}
            </a>
            <IconButton icon={Trash2} label="Delete chat" onClick={() => remove(chat)} />
          </li>
        ))}
        {next && (
          <li>
            <button className="quiet" onClick={loadMore}>
              Show older chats
            </button>
          </li>
        )}
      </ul>
      <footer>
        <span dir="auto">{user}</span>
        <IconButton icon={LogOut} label="Sign out" onClick={onSignOut} />
      </footer>
    </nav>
  );
}
