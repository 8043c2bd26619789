# Zensical builds the site from this file: `python3 dev.py docs`.
site_name: Turnkeep
site_description: The conversation layer of an LLM agent.

theme:
  name: material
  # The site makes no request to another host, so it uses the reader's own fonts.
  font: false
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.sections
    - navigation.tabs
    - navigation.top
    - search.highlight
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle:
        icon: lucide/sun
        name: Switch to the dark theme
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle:
        icon: lucide/moon
        name: Switch to the light theme

validation:
  invalid_links: true
  invalid_link_anchors: true

# Only syntax that a code host renders too.
markdown_extensions:
  - tables
  - toc:
      permalink: true
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/mend-a-400.md
      - guides/switch-provider.md
      - guides/tools.md
      - guides/approval.md
      - guides/long-conversations.md
      - guides/branches.md
      - guides/cost.md
      - guides/viewer.md
      - guides/your-own-loop.md
      - guides/web-server.md
      - guides/carry-a-session.md
      - guides/from-langchain.md
      - guides/from-the-agents-sdk.md
  - Topics:
      - topics/runs.md
      - topics/providers.md
      - topics/stores.md
      - topics/applications.md
      - topics/stored-format.md
      - topics/saved-histories.md
      - topics/coding-agents.md
  - Reference:
      - reference/index.md
      - reference/session.md
      - reference/store.md
      - reference/conversation.md
      - reference/messages.md
      - reference/runs.md
      - reference/events.md
      - reference/errors.md
      - reference/integrations.md
      - reference/command.md
      - reference/rules.md
  - Project:
      - choosing.md
      - glossary.md
      - upgrading.md
      - performance.md
      - traffic.md
      - architecture.md
      - contributing.md
