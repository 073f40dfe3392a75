"""Decides whose fault a Harbor trial's exception was, after Harbor's own table of policies."""

from msgspec import Struct

from assay.record.entries import Outcome

VERIFIER_TIMEOUT = "VerifierTimeoutError"
_AGENT_FAULTS: dict[str, Outcome] = {
    "AgentTimeoutError": "ceiling_wallclock",
    "NonZeroAgentExitCodeError": "agent_error",
    "AgentSafetyRefusalError": "agent_error",
    "ContentPolicyViolationError": "agent_error",
    "ContextLengthExceededError": "agent_error",
    "ContextWindowExceededError": "agent_error",
    "OutputLengthExceededError": "agent_error",
    "OutputTokenExceededError": "agent_error",
}
_OTHER_FAULTS = {
    # The sandbox, or the operator.
    "AgentSetupTimeoutError",
    "AgentVersionTooOldError",
    "CancelledError",
    "DspyImportError",
    "EnvironmentStartTimeoutError",
    "GKEExecStreamClosedError",
    "GKEPodNotFoundError",
    "HealthcheckError",
    "MemoryLimitExceededError",
    "MissingExtraError",
    "RuntimeRequestError",
    "SSHAccessError",
    "SandboxBuildFailedError",
    "SandboxLikelyOutOfMemoryError",
    "ServiceOperationsUnsupportedError",
    "VercelScopeError",
    # The provider, as an installed agent reports it.
    "AgentAuthenticationError",
    "ApiConnectionClosedError",
    "ApiConnectionError",
    "ApiError",
    "ApiInternalServerError",
    "ApiOverloadedError",
    "ApiProviderResourceNotFoundError",
    "ApiRateLimitError",
    "ApiResponseStalledError",
    "ApiUsageLimitError",
    "ModelNotFoundError",
    "NetworkConnectionError",
    "UnknownApiError",
    "UnsupportedModelParametersError",
    # The provider, as LiteLLM reports it.
    "APIConnectionError",
    "APIError",
    "APIResponseValidationError",
    "AuthenticationError",
    "BadRequestError",
    "BudgetExceededError",
    "InternalServerError",
    "NotFoundError",
    "PermissionDeniedError",
    "RateLimitError",
    "ServiceUnavailableError",
    "Timeout",
    "UnprocessableEntityError",
    "UnsupportedParamsError",
    # The verifier.
    "AddTestsDirError",
    "DownloadVerifierDirError",
    "RegradeError",
    "RewardFileEmptyError",
    "RewardFileNotFoundError",
    "VerifierOutputParseError",
}


class _Policy(Struct):
    has_valid_reward: bool | None = None


class ExceptionInfo(Struct):
    """The exception that ended a trial, as Harbor stores it."""

    exception_type: str
    exception_message: str = ""
    policy: _Policy | None = None
    """Recent releases store their own judgement, which the job's author may have overridden."""

    @property
    def voids_reward(self) -> bool:
        """Return whether the fault was not the agent's, so that the reward does not count."""
        if self.policy and self.policy.has_valid_reward is not None:
            return not self.policy.has_valid_reward
        return self.exception_type in _OTHER_FAULTS

    @property
    def is_command_timeout(self) -> bool:
        """Return whether a command timed out.

        Harbor raises ProcessLookupError if such a command ends before it can be killed.
        """
        timed_out = self.exception_message.startswith("Command timed out after")
        return timed_out or self.exception_type == "ProcessLookupError"


def outcome_of(failure: ExceptionInfo | None, *, rewarded: bool, in_agent: bool) -> Outcome:
    """Return a trial's outcome. Anything but `infra` is scored, as 0 if there is no reward.

    `in_agent` says that the agent had started and the verifier had not.
    """
    if failure is None:
        return "completed" if rewarded else "infra"
    if failure.exception_type == VERIFIER_TIMEOUT:
        return "completed"
    if failure.voids_reward:
        return "infra"
    if failure.exception_type in _AGENT_FAULTS:
        return _AGENT_FAULTS[failure.exception_type]
    return "agent_error" if rewarded or (in_agent and failure.is_command_timeout) else "infra"
