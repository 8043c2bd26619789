"""Serves the chat. The settings reach the workers through the environment."""

import argparse
import os
import sys
from pathlib import Path

import uvicorn

import turnkeep

from .models import PROVIDERS, model_for


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.web", description="Serves the example support chat.")
    add = parser.add_argument
    add(
        "--provider", choices=PROVIDERS, default="scripted", help="its SDK reads the key from the environment"
    )
    add("--model", default="", help="the model's name, in place of the provider's default")
    add(
        "--store", help="a Turnkeep store, such as postgresql://...; the default is SQLite in the data folder"
    )
    add("--data", type=Path, default=Path(__file__).parent / "data", help="the folder for the shop's files")
    add("--workers", type=int, default=2)
    add("--port", type=int, default=8000)
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    store = options.store or f"sqlite:///{options.data / 'chats.db'}"
    try:
        model_for(options.provider, options.model)
        turnkeep.open(store).close()
    except (ValueError, turnkeep.TurnkeepError) as error:
        sys.exit(str(error))
    os.environ.update(
        CHAT_STORE=store,
        CHAT_DATA=str(options.data),
        CHAT_PROVIDER=options.provider,
        CHAT_MODEL=options.model,
    )
    print(f"The chat is at http://127.0.0.1:{options.port}", flush=True)
    uvicorn.run(
        f"{__package__}.app:from_environment",
        factory=True,
        port=options.port,
        workers=options.workers,
        log_level="warning",
        # A page whose stream is cut resumes it from another worker.
        timeout_graceful_shutdown=2,
    )


if __name__ == "__main__":
    main()
