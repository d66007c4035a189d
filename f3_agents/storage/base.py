"""The base of every saved record."""

from collections.abc import Callable
from typing import Any, Self

import pydantic

from f3_envs.errors import Damaged


class Record(pydantic.BaseModel):
    """It writes the keys that it was given, so a file from an earlier release reads and writes back whole."""

    # A command uses few kinds of record, so each is built when it is first used.
    model_config = pydantic.ConfigDict(frozen=True, extra="allow", populate_by_name=True, defer_build=True)

    @classmethod
    def read(cls, data: object, source: object, migrated: Callable[[Any], Any] = lambda data: data) -> Self:
        try:
            return cls.model_validate(migrated(data))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            fault = f"it lacks {key!r}" if first["type"] == "missing" else f"{key}: {first['msg']}"
        except KeyError as error:
            fault = f"it lacks {error}"
        except (TypeError, ValueError, AttributeError) as error:
            fault = str(error)
        raise Damaged(f"{source} is damaged, or F3 Suite did not write it: {fault}.")

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
