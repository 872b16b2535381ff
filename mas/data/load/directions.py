"""What a user or the steward has said about how files are to be read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from mas.messages.layouts import Recipe


@dataclass(frozen=True)
class Directions:
    recipes: tuple[Recipe, ...] = ()
    """Of several for one page, the first counts."""
    private: bool = False
    """A row that may be data must not name the columns."""

    def about(self, file: Path) -> "Directions":
        path = file.absolute().as_posix()

        def names_it(pattern: str) -> bool:
            # Only * is special, since brackets are common in the names of files.
            pattern = pattern.removeprefix("./").lstrip("/").replace("[", "[[]").replace("?", "[?]")
            return fnmatchcase(path, f"*/{pattern}")

        return replace(self, recipes=tuple(recipe for recipe in self.recipes if names_it(recipe.file)))

    def recipe_for(self, sheet: str | None, content: Callable[[], str]) -> Recipe | None:
        for recipe in self.recipes:
            if recipe.sheet in (None, sheet) and (recipe.content is None or recipe.content == content()):
                return recipe
        return None

    @property
    def key(self) -> str:
        """Differs whenever the same bytes would be read differently. Empty where nothing was said."""
        said = "".join(recipe.model_dump_json(exclude={"file"}) for recipe in self.recipes)
        return f"{said}private" if self.private else said


NO_DIRECTIONS = Directions()
