from decimal import Decimal
from types import SimpleNamespace

import pytest

from assay.costs.prices import cost_usd, is_free
from assay.errors import AssayError
from assay.lifecycle.declaration import Declaration
from assay.lifecycle.pricing import is_paid, settle_prices
from assay.record.entries import Usage
from assay.study.config.reader import Config
from assay.study.providers import missing_keys

LOCAL = {"api": "openai", "base_url": "http://127.0.0.1:9"}
BEDROCK = {"platform": "bedrock", "region": "us-east-1"}
VERTEX = {"platform": "vertex", "api": "anthropic", "project": "mine"}
FOUNDRY = LOCAL | {"platform": "azure", "api": "anthropic"}
SECRET = "sk-hunter2hunter2hunter2"


@pytest.fixture
def read(folder):
    folder.make(limits={"run_usd": 1, "stop_loss_usd": 9})

    def config(provider, model="p/m", **cell):
        cells = {"a": {"harness": "shell-loop", "model": model, **cell}}
        folder.configure(providers={"p": provider}, cells=cells)
        return Config(folder.root)

    return config


def priced(config, earlier=None):
    declaration = Declaration(config, config.design({}), config.operations({}), {})
    plan = earlier and SimpleNamespace(prices=earlier.prices, price_sources=earlier.sources)
    return settle_prices(declaration, plan)


@pytest.mark.parametrize(
    ("provider", "said"),
    [
        (LOCAL | {"headers": {"X-Api-Key": "hunter2"}}, "headers.X-Api-Key: .* header_env"),
        (LOCAL | {"headers": {"X-Team": SECRET}}, "looks like a secret"),
        (LOCAL | {"headers": {"X-Team": "Bearer hunter2hunter2"}}, "looks like a secret"),
        (LOCAL | {"headers": {"X-Team": "hunter2\n"}}, "one line"),
        (LOCAL | {"headers": {"Content-Length": "1"}}, "sets this header itself"),
        (LOCAL | {"header_env": {"X-Team": SECRET}}, "name of an environment variable"),
        (LOCAL | {"key_command": ["echo", SECRET]}, "key_command: this looks like a secret"),
        (LOCAL | {"max_concurrent_calls": 0}, "max_concurrent_calls"),
        (LOCAL | {"api_version": "2024-10-21"}, "platform: azure"),
        ({"platform": "azure"}, "'base_url' is missing"),
        ({"platform": "bedrock"}, "'region' is missing"),
        (BEDROCK | {"api": "gemini"}, "set api to anthropic or openai"),
        (BEDROCK | {"region": "example.invalid/"}, "not the name of a region"),
        (BEDROCK | {"region": "us-east5"}, "not an AWS region"),
        (BEDROCK | {"project": "mine"}, "platform: vertex"),
        ({"platform": "vertex", "project": "mine"}, "set api to anthropic or gemini"),
        ({"platform": "vertex", "api": "gemini"}, "'project' is missing"),
        (VERTEX | {"project": "mine/locations"}, "not the id of a Google Cloud project"),
        (FOUNDRY | {"api_version": "2024-10-21"}, "only Azure OpenAI has versions"),
    ],
)
def test_mistake_is_named_and_no_secret_is_repeated(read, provider, said):
    with pytest.raises(AssayError, match=rf"config.yaml:\d+: providers.p.*{said}") as error:
        read(provider)
    assert "hunter2" not in str(error.value)


def test_back_end_needs_a_router_and_an_online_model_is_refused(read):
    with pytest.raises(AssayError, match="only OpenRouter"):
        read(LOCAL, "openai/gpt-5.5", backend="azure")
    with pytest.raises(AssayError, match=r"other_models: .* searches the web"):
        read(LOCAL, "openrouter/a/b", backend="azure", other_models=["a/c:online"])


def test_each_missing_variable_is_named(read, monkeypatch):
    for name in ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "UNSET_HEADER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    config = read(BEDROCK | {"header_env": {"X-Auth": "UNSET_HEADER"}})
    assert config.providers["p"].base_url == "https://bedrock-runtime.us-east-1.amazonaws.com"
    assert missing_keys(config.providers, config.cells) == [
        "Provider p needs a key in AWS_BEARER_TOKEN_BEDROCK or AWS_SECRET_ACCESS_KEY.",
        "Provider p needs its x-auth header in UNSET_HEADER.",
    ]


def test_command_takes_the_place_of_the_usual_variables(read):
    config = read(BEDROCK | {"key_command": ["mint"]})
    assert config.providers["p"].key_env == ()
    assert missing_keys(config.providers, config.cells) == []


@pytest.mark.parametrize(
    ("settings", "host"),
    [
        (VERTEX, "aiplatform.googleapis.com"),
        (VERTEX | {"region": "eu"}, "aiplatform.eu.rep.googleapis.com"),
        (VERTEX | {"region": "us-east5"}, "us-east5-aiplatform.googleapis.com"),
        (BEDROCK | {"api": "openai"}, "bedrock-mantle.us-east-1.api.aws"),
    ],
)
def test_region_gives_the_address(read, settings, host):
    assert read(settings).providers["p"].base_url == f"https://{host}"


def test_vertex_asks_gcloud_for_a_token_unless_a_credential_is_named(read):
    assert read(VERTEX).providers["p"].key_command[0] == "gcloud"
    assert read(VERTEX | {"key_env": "TOKEN"}).providers["p"].key_command == ()


def test_free_provider_needs_no_prices_and_cannot_quietly_become_paid(read):
    config = read(LOCAL | {"free": True}, other_models=["n"])
    frozen = priced(config)
    assert frozen.prices.keys() == {"p/m", "p/n"} and all(map(is_free, frozen.prices.values()))
    assert not is_paid(config.design({}), frozen.prices) and priced(config, frozen) == frozen
    with pytest.raises(AssayError, match="has frozen the price of p/m"):
        priced(read(LOCAL), frozen)


def test_other_model_needs_a_price_and_can_make_a_study_paid(read, folder):
    folder.configure(prices={"p/m": {"input": 0, "output": 0}})
    with pytest.raises(AssayError, match="other_models: p/n has no known price"):
        priced(read(LOCAL, other_models=["n"]))
    folder.configure(prices={"p/m": {"input": 0, "output": 0}, "p/n": {"input": 1, "output": 2}})
    config = read(LOCAL, other_models=["n"])
    assert is_paid(config.design({}), priced(config).prices)


def test_platforms_have_their_own_list_prices(read):
    def output(provider, model):
        return priced(read(provider, f"p/{model}")).prices[f"p/{model}"].output

    model = "claude-opus-4-8"
    everywhere, regional = (
        output(BEDROCK | {"deployments": {model: f"{scope}.anthropic.{model}"}}, model)
        for scope in ("global", "us")
    )
    assert regional == everywhere * Decimal("1.1") > 0
    assert output({"platform": "azure", "base_url": LOCAL["base_url"]}, "gpt-5.5") > 0
    assert output(FOUNDRY, model) == everywhere
    assert output(BEDROCK | {"api": "openai"}, "gpt-5.5") == 33
    assert output(BEDROCK | {"api": "openai"}, "gpt-5.6-luna") > 0


@pytest.mark.parametrize(
    ("model", "multiplier"),
    [
        ("claude-opus-4-8", "1.1"),
        ("claude-sonnet-4-5@20250929", "1.1"),
        ("claude-haiku-4-5-20251001", "1.1"),
        ("claude-opus-4-1@20250805", "1"),
        ("claude-sonnet-4@20250514", "1"),
        ("gemini-3.8-flash", "1.1"),
        ("gemini-3.1-pro-preview", "1"),
        ("gemini-2.5-pro", "1"),
    ],
)
def test_vertex_charges_more_for_newer_models_outside_its_global_endpoint(read, model, multiplier):
    def cost(region, usage):
        config = read(VERTEX | {"region": region}, f"p/{model}")
        return cost_usd(priced(config).prices[f"p/{model}"], usage)

    for usage in (Usage(1, 2, 3, 4, 5), Usage(300_000, 2, 3, 4, 5)):
        assert cost("us-east5", usage) == cost("global", usage) * Decimal(multiplier) > 0
