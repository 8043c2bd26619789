// The page reads in full without a script. Scripts only move, hide, open and lay out what is already there.

const root = document.documentElement;
root.classList.add("scripted");

// A browser may refuse a file any storage. The theme then lasts until the page is closed.
function useTheme(chosen) {
  try {
    if (chosen) root.dataset.theme = localStorage.turnkeepTheme = chosen;
    else if (localStorage.turnkeepTheme) root.dataset.theme = localStorage.turnkeepTheme;
  } catch {
    if (chosen) root.dataset.theme = chosen;
  }
}

useTheme();
