"""A run's campaigns as an MCP server. Its two tools show only what the game's text does."""

import threading
from typing import Any

from f3_agents.storage.machine import extra
from f3_agents.storage.scores import save_scores
from f3_agents.storage.turns import Reply
from f3_agents.text.campaigns import TextRun

_FINISHED = "All games are finished, and the run is scored. There is nothing more to play."


def mcp_server(run: TextRun) -> Any:
    """An `MCPServer`. The caller holds the lock on the run's folder."""
    lock, count = threading.RLock(), len(run.conversations)
    server = extra("mcp.server.mcpserver", "mcp").MCPServer(
        "f3-suite",
        instructions=f"Play {count} puzzle games, each once. Call look, and then move until all are finished.",
        log_level="WARNING",
    )

    def look() -> str:
        """Show the instructions and the present board. This costs no turn."""
        with lock:
            if not (left := run.unfinished):
                save_scores(run.folder, run.scores())
                return _FINISHED
            heading = f"Game {count - len(left) + 1} of {count}. Colours and rules may differ between games."
            return "\n\n".join([heading, left[0].game.instructions, left[0].game.view])

    def move(moves: str) -> str:
        """Play one turn of one or more moves, such as "RRD". Gives what each move changed, and the new board."""
        with lock:
            if not (left := run.unfinished):
                return look()
            answer = left[0].play(Reply(text=moves))
            return f"{answer}\n\n{look()}" if left[0].game.done else answer

    for tool in (look, move):
        server.add_tool(tool, structured_output=False)
    return server
