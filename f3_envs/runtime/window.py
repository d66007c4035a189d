"""A window on the desktop. pygame is loaded only when one opens."""

import logging
import os
from typing import Any

from PIL import Image

from f3_envs.arrays import Bytes
from f3_envs.errors import F3Error
from f3_envs.pictures import enlarged

SIZE = 768  # pixels on a frame's longer side, at most


class NoDisplay(F3Error):
    """There is no screen to open a window on."""


class Window:
    def __init__(self, title: str) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        import pygame

        try:
            pygame.display.init()
            # SDL falls back to drawing nowhere, which is fine only if the user asked for that.
            is_chosen = "SDL_VIDEODRIVER" in os.environ
            blind = pygame.display.get_driver() in ("offscreen", "dummy") and not is_chosen
        except pygame.error:
            blind = True
        if blind:
            pygame.display.quit()
            raise NoDisplay(
                "There is no display to open a window on. Run this on a desktop, or draw to a file instead: "
                "`f3 watch --gif`, `f3 worlds export`, or render_mode='rgb_array'."
            )
        pygame.display.set_caption(title)
        self.pygame: Any = pygame
        self._clock = pygame.time.Clock()

    def show(self, image: Image.Image, per_second: float) -> None:
        """Draw an RGB picture, no sooner than this rate allows."""
        display = self.pygame.display
        screen = display.get_surface()
        if screen is None or screen.get_size() != image.size:
            screen = display.set_mode(image.size)
        screen.blit(self.pygame.image.frombytes(image.tobytes(), image.size, "RGB"), (0, 0))
        self._clock.tick(per_second)
        display.flip()

    def events(self) -> list[Any] | None:
        """What happened since the last call, or None if the user closed the window or pressed Escape."""
        pygame, events = self.pygame, list[Any]()
        while (event := pygame.event.poll()).type != pygame.NOEVENT:
            if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE):
                if not events:
                    return None
                pygame.event.post(event)  # what came before it still counts
                break
            events.append(event)
        return events

    def close(self) -> None:
        self.pygame.display.quit()


class HumanView:
    """`render_mode="human"`. With no display it says so once and draws nothing, since checkers try every mode."""

    def __init__(self, title: str, per_second: float) -> None:
        self._title, self._per_second = title, per_second
        self._window: Window | None = None
        self._opened = False

    def __reduce__(self) -> tuple[object, ...]:
        return HumanView, (self._title, self._per_second)

    def show(self, frame: Bytes) -> None:
        if not self._opened:
            self._opened = True
            try:
                self._window = Window(self._title)
            except NoDisplay as error:
                logging.getLogger(__name__).warning("%s", error)
        if self._window:
            self._window.show(enlarged(frame, SIZE), self._per_second)
            if self._window.events() is None:
                self.close()

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None
