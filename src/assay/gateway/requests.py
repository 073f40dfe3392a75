"""Records an agent's request, vets it, and makes it ready for the provider."""

from dataclasses import dataclass
from urllib.parse import urlencode

import msgspec
from aiohttp import web

from assay.gateway.decoding import Decoder
from assay.gateway.dialects.base import Dialect, Route
from assay.gateway.dialects.messages import Json
from assay.gateway.drift import ExpectedOrigin, pin_backend
from assay.gateway.journal import Journal
from assay.gateway.platforms.base import OutgoingRequest, VettedRequest
from assay.gateway.traffic import Stop
from assay.gateway.transcript import MAX_PIECES, MAX_TRANSCRIPT_BYTES, Deltas
from assay.gateway.upstream import Upstream
from assay.gateway.vetting import Refusal, vet
from assay.study.cells import Cell

_MALFORMED = (
    *(msgspec.DecodeError, ValueError, TypeError, KeyError),
    *(AttributeError, OverflowError, RecursionError),
)


@dataclass(frozen=True)
class ModelRequest:
    """A request that has passed vetting, with all that is needed to send it and to answer it."""

    number: int
    http: web.BaseRequest
    dialect: Dialect
    decoded: Json
    """The body, whose conversation holds only the turns that no earlier request held."""
    model: str
    """The model, as `provider/name`."""
    expected: ExpectedOrigin
    outgoing: OutgoingRequest
    turns: list[msgspec.Raw]
    """The whole conversation, still encoded."""

    def fingerprint(self, turns: int) -> int:
        """Identifies a conversation by the request's metadata and its first `turns` turns."""
        return hash((str(self.decoded.get("metadata")), *map(bytes, self.turns[:turns])))


class RequestReader:
    """Turns the bodies that one attempt's agent sends into `ModelRequest`s."""

    def __init__(self, cell: Cell, upstream: Upstream, journal: Journal) -> None:
        self._cell = cell
        self._upstream = upstream
        self._journal = journal
        self._unchecked_effort = cell.effort
        self._decoder = Decoder()
        self._deltas = Deltas()
        self._backend = None if upstream.scripted else cell.backend

    def prepare(
        self, number: int, http: web.BaseRequest, dialect: Dialect, route: Route, body: bytes
    ) -> ModelRequest:
        """Records, vets and addresses a request. Raises Refusal if the agent may not ask it."""
        cell, platform = self._cell, self._upstream.platform
        self._require_room()
        try:
            decoded = self._decoder.decode(dialect, body)
            request, pieces = decoded.request, decoded.pieces
            self._journal.write_transcript(self._deltas.encode(number, route.path, pieces))
            name = vet(dialect, route, request, (cell.model_name, *cell.other_models))
            self._decoder.passed_vetting(decoded)
            dialect.most_output_tokens(request)
            if name == cell.model_name and not route.free:
                self._check_effort(dialect, request)
            self._check_route(http, dialect, route)
            fields = pieces | dialect.amendments(request)
            headers = self._upstream.headers_for(dialect, http.headers)
            query = route.query | ({"beta": "true"} if http.query.get("beta") == "true" else {})
            if self._backend and not route.free:
                fields |= pin_backend(self._backend)
                headers["x-openrouter-metadata"] = "enabled"
            outgoing = platform.address(
                VettedRequest(dialect, route, query, headers, name, request, fields)
            )
        except _MALFORMED as error:
            raise Refusal(400, f"The request is malformed: {error}") from None
        expected = ExpectedOrigin(
            platform.served_name(name), cell.served_as, self._backend, platform.deployment(name)
        )
        model = f"{cell.provider}/{name}"
        return ModelRequest(
            number, http, dialect, request, model, expected, outgoing, decoded.turns
        )

    def _require_room(self) -> None:
        """Stops the attempt if its transcript is full, so that no call goes unrecorded."""
        if self._journal.transcript_bytes > MAX_TRANSCRIPT_BYTES:
            limit = f"{MAX_TRANSCRIPT_BYTES >> 20} MB"
        elif len(self._deltas) > MAX_PIECES:
            limit = f"{MAX_PIECES:,} distinct messages"
        else:
            return
        note = f"The run's transcript passed the limit of {limit}."
        raise Stop("transcript_too_large", note)

    def _check_route(self, http: web.BaseRequest, dialect: Dialect, route: Route) -> None:
        api = self._upstream.provider.api
        if dialect.api != api and not self._upstream.scripted:
            raise Refusal(404, f"This cell's provider speaks the {api} API.")
        if not route.query.items() <= dict(http.query).items():
            raise Refusal(400, f"The gateway streams only with ?{urlencode(route.query)}.")

    def _check_effort(self, dialect: Dialect, request: Json) -> None:
        """Stops the attempt if the harness does not send the cell's effort.

        Claude Code quietly lowers an effort that it thinks the model lacks.
        """
        if self._unchecked_effort is None:
            return
        effort = dialect.effort(request)
        if effort == self._unchecked_effort:
            self._unchecked_effort = None  # From here on, a subagent may choose its own.
        elif effort or request.get("tools"):  # A side call has neither.
            note = (
                f"The cell's effort is {self._unchecked_effort}, but its harness sends "
                f"{effort or 'no effort'} for {self._cell.model_name}. Change or remove the effort."
            )
            raise Stop("setup", note)
