import { generateId } from "ai";
import { Menu } from "lucide-react";
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { api } from "./api.js";
import { Conversation } from "./Conversation.jsx";
import { IconButton } from "./IconButton.jsx";
import { Sidebar } from "./Sidebar.jsx";
import "./style.css";

function App() {
  const [user, setUser] = useState(null);
  useEffect(() => void api("GET", "/user").then(({ name }) => setUser(name)), []);
  if (user === null) return null;
  if (!user) return <SignIn onSignedIn={setUser} />;
  const signOut = () => api("DELETE", "/user").then(() => location.assign("/"));
  return <Chats user={user} onSignOut={signOut} />;
}

function SignIn({ onSignedIn }) {
  async function signIn(form) {
    const name = form.get("name").trim();
    await api("PUT", "/user", { name });
    onSignedIn(name);
  }
  return (
    <form className="sign-in" action={signIn}>
      <img src="/icon.svg" alt="" width="48" height="48" />
      <h1>Welcome to support</h1>
      <p>This is a demo, so any name will do. Each name has chats of its own.</p>
      <input
        name="name"
        aria-label="Your name"
        placeholder="Your name"
        maxLength={40}
        pattern=".*\S.*"
        required
        autoFocus
      />
      <button className="primary">Continue</button>
    </form>
  );
}

/** The address names the open chat. A new one gets its id here, and is stored with its first message. */
function placeInAddress() {
  const id = location.hash.slice(1);
  return /^[\w-]+$/.test(id) ? { id, isNew: false } : { id: generateId(), isNew: true };
}

function Chats({ user, onSignOut }) {
  const [place, setPlace] = useState(placeInAddress);
  const [title, setTitle] = useState(null);
  const [changes, setChanges] = useState(0);
  const [isMenuOpen, setMenuOpen] = useState(false);

  useEffect(() => {
    const follow = () => (setPlace(placeInAddress()), setTitle(null));
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);

  function noteChange(latestTitle) {
    setTitle(latestTitle);
    setChanges((count) => count + 1);
  }

  return (
    <div className="layout" data-menu-open={isMenuOpen}>
      <Sidebar
        user={user}
        openId={place.id}
        changes={changes}
        onSignOut={onSignOut}
        onLeave={() => setMenuOpen(false)}
      />
      <div className="scrim" onClick={() => setMenuOpen(false)} />
      <main>
        <header>
          <IconButton className="menu" icon={Menu} label="Your chats" onClick={() => setMenuOpen(true)} />
          <h1 dir="auto">{title ?? (place.isNew ? "New chat" : "")}</h1>
        </header>
        <Conversation key={place.id} {...place} onChange={noteChange} />
      </main>
    </div>
  );
}

createRoot(document.getElementById("root")).render(<App />);
