"""What a bundle holds, and where. Only the program inside a bundle reads it, so the two never differ in version."""

import json
from pathlib import Path
from typing import NamedTuple, Self

FORMAT_VERSION = 1
MANIFEST, HOME, TEMPLATES = "bundle.json", "home", "templates"


class Manifest(NamedTuple):
    platform: str
    model: str
    draft: str
    templates: list[str]  # the first is the default
    texts: int  # of draft memory

    def as_json(self) -> dict[str, object]:
        return {"version": FORMAT_VERSION} | self._asdict()

    @classmethod
    def read(cls, bundle: Path) -> Self:
        fields = json.loads((bundle / MANIFEST).read_bytes())
        return cls(*(fields[name] for name in cls._fields))

    def defaults(self) -> str:
        """The command's, in the form of config.toml."""
        settings: dict[str, object] = {"model": self.model, "draft": self.draft, "offline": True}
        if self.templates:
            settings |= {"report.template": self.templates[0], "serve.template": self.templates}
        return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items())
