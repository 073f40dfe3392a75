"""Settles each model's price before anything is spent."""

from dataclasses import dataclass
from decimal import Decimal

from msgspec.structs import replace

from assay.costs.prices import costs_money, is_free, scaled
from assay.harnesses import load_harness
from assay.lifecycle.declaration import Declaration
from assay.study.design import Design
from assay.study.plan import Plan
from assay.study.prices import Price, Rates
from assay.study.providers import SCRIPTED, Provider

_CONFIG = "config"
_FREE_PROVIDER = "free provider"
_FREE = Price(Decimal(0), Decimal(0))


@dataclass(frozen=True)
class PriceList:
    """Each model's price, and where that price came from."""

    prices: dict[str, Price]
    sources: dict[str, str]


def settle_prices(declaration: Declaration, earlier: Plan | None) -> PriceList:
    """Price each model from the config, or else from the list, and require limits on paid cells.

    An amendment keeps the list prices of the freeze, and those of any cell that it removes.
    """
    prices = dict(earlier.prices) if earlier else {}
    sources = dict(earlier.price_sources) if earlier else {}
    design, file = declaration.design, declaration.config.file
    uses = [(name, cell, model) for name, cell in design.cells.items() for model in cell.models]
    for name, cell, model in uses:
        provider = declaration.operations.providers.get(cell.provider)
        if model in design.prices:
            prices[model] = _configured(design.prices[model], prices.get(model))
            sources[model] = _CONFIG
        elif sources.get(model, _CONFIG) == _CONFIG:
            if (listed := _listed(model, provider)) is None:
                cause = f"{model} has no known price. Add it under prices:, as 0 if it is free."
                setting = "model" if model == cell.model else "other_models"
                raise file.error(("cells", name, setting), cause)
            prices[model], sources[model] = listed
        elif provider and provider.free != (sources[model] == _FREE_PROVIDER):
            cause = f"the plan has frozen the price of {model}. To change it, add it under prices:."
            raise file.error(("providers", cell.provider, "free"), cause)
        price = prices[model]
        if cell.model in design.scripted:  # It reports every kind of token.
            kinds = Rates.__struct_fields__
            unknown = {kind: price.input for kind in kinds if getattr(price, kind) is None}
            prices[model] = price = replace(price, **unknown, schedule=())
        for kind in load_harness(cell.harness).cache_rates:
            if not is_free(price) and any(
                getattr(rates, kind) is None for rates in (price, *price.above.values())
            ):
                raise file.error(("prices", model), f"add {kind}: {cell.harness} is billed for it.")
    _require_limits(declaration, prices)
    return PriceList(prices, sources)


def is_paid(design: Design, prices: dict[str, Price]) -> bool:
    return any(costs_money(design, cell, prices) for cell in design.cells.values())


def current_list_price(plan: Plan, model: str, provider: Provider | None) -> Price | None:
    """Return today's list price of a model, if the plan took its price from the list."""
    if plan.price_sources.get(model) in (None, _CONFIG, _FREE_PROVIDER, SCRIPTED):
        return None
    listed = _listed(model, provider)
    return listed[0] if listed else None


def _configured(price: Price, frozen: Price | None) -> Price:
    """Complete the config's price. A plan frozen to price all tiers alike goes on doing so."""
    if price.multipliers is None and (frozen is None or frozen.multipliers is not None):
        return replace(price, multipliers={})
    return price


def _listed(model: str, provider: Provider | None) -> tuple[Price, str] | None:
    """Look up a list price and its source. A scripted model borrows that of its namesake."""
    if provider and provider.free:
        return _FREE, _FREE_PROVIDER
    from assay.costs import snapshot
    from assay.gateway.platforms import platform_of

    seller, _, name = model.partition("/")
    if provider:
        listing = platform_of(provider).listing(seller, name)
        price = snapshot.list_price(listing.seller, listing.model)
        price = price and scaled(price, listing.multiplier)
    else:
        price = snapshot.list_price(None, name)
    if price:
        return price, snapshot.snapshot_name()
    return (_FREE, SCRIPTED) if seller == SCRIPTED else None


def _require_limits(declaration: Declaration, prices: dict[str, Price]) -> None:
    for cell in declaration.design.cells.values():
        if costs_money(declaration.design, cell, prices):
            limits = {
                "run_usd": cell.limits.run_usd,
                "stop_loss_usd": declaration.operations.stop_loss_usd,
            }
            if missing := " and ".join(name for name, limit in limits.items() if limit is None):
                raise declaration.config.file.error(
                    ("limits",), f"set {missing}: {cell.model} costs money."
                )
