"""One event loop for the life of a process, so that a peer keeps its worker threads and their connections."""

import asyncio

# Not asyncio.Runner: on Python 3.11 it takes the repr of each result, which for a history is slow.
run = asyncio.new_event_loop().run_until_complete
