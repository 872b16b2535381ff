"""What tokens cost, by the user's own prices or by the list that the `genai-prices` package ships."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from mas.config.settings import Price
from mas.errors import ConfigError
from mas.tools.model import Spend

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

U = TypeVar("U", bound=Spend)


class _Entry(NamedTuple):
    provider: "Provider"
    model: "ModelInfo"
    exact: bool
    """It is this endpoint's entry, and not only that of a model with the same name."""


class PriceList:
    """`url` is None for a server that users run themselves, to which no listed price applies."""

    def __init__(self, own: Mapping[str, Price], url: str | None) -> None:
        self._own = own
        self._url = url

    def window(self, model: str) -> int | None:
        entry = _look_up(model, self._url)
        return entry.model.context_window if entry else None

    def require(self, model: str) -> None:
        if model not in self._own and not _look_up(model, self._url):
            raise ConfigError(
                f"--max-cost needs the price of {model}, which is not known; add it to mas.toml as "
                f'[model.prices."{model}"] with input and output in dollars a million tokens, '
                "or use --max-tokens"
            )

    def priced(self, model: str, usage: U) -> U:
        if price := self._own.get(model):
            cost, exact = _own_cost(price, usage), True
        elif entry := _look_up(model, self._url):
            cost, exact = _listed_cost(entry, usage), entry.exact
        else:
            return usage
        return usage.model_copy(
            update={"cost": round(cost, 10), "cost_estimated": usage.estimated or not exact}
        )


def _own_cost(price: Price, usage: Spend) -> float:
    cached = usage.cached_tokens * (price.input if price.cached_input is None else price.cached_input)
    fresh = (usage.prompt_tokens - usage.cached_tokens) * price.input
    return (cached + fresh + usage.completion_tokens * price.output) / 1e6


def _listed_cost(entry: _Entry, usage: Spend) -> float:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.prompt_tokens,
        cache_read_tokens=usage.cached_tokens,
        output_tokens=usage.completion_tokens,
        output_reasoning_tokens=usage.reasoning_tokens,
    )
    return float(entry.model.calc_price(counts, entry.provider).total_price)


@cache
def _look_up(model: str, url: str | None) -> _Entry | None:
    if url is None:
        return None
    # It takes half a second to import. It fetches nothing unless its updater is started.
    from genai_prices.data_snapshot import get_snapshot

    name = model.removeprefix("models/")  # Gemini's prefix
    with suppress(LookupError):
        return _Entry(*get_snapshot().find_provider_model(name, None, None, url), exact=True)
    # A proxy such as LiteLLM may put the maker before the name.
    with suppress(LookupError):
        return _Entry(*get_snapshot().find_provider_model(name, None, "litellm", None), exact=False)
    return None
