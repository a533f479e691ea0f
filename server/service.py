"""What one worker holds while it serves: the state, the log, and the project's current stage."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ..connectors.gateway import Gateway
from ..errors.entry import AppError
from ..errors.redact import Redactor
from ..project.model import Limits
from ..resolvers.context import ANONYMOUS, OWNER, Context, Runtime
from ..schema.api import Api
from ..schema.build import build_schema
from ..state.database import Database
from ..state.idempotency import prune_keys
from ..state.migrate import open_state
from ..state.runs import has_unfinished_runs
from .authentication import Authenticator, owner_token
from .loading import Loaded
from .log import FailureLog

if TYPE_CHECKING:
    from ..flows.runner import Runner

SECONDS_BETWEEN_PRUNINGS = 600


class Stage(NamedTuple):
    """Everything that is built from one version of the project's files."""

    runtime: Runtime
    api: Api
    authenticator: Authenticator
    limits: Limits
    has_public: bool


class Service:
    stage: Stage
    state: Database
    log: FailureLog

    def __init__(self, loaded: Loaded, *, is_demo: bool) -> None:
        self.is_demo = is_demo
        self._loaded = loaded
        self._redactor = Redactor()
        self._runner: Runner | None = None

    async def start(self) -> None:
        self._clock = asyncio.get_running_loop().time
        self.log = FailureLog(self._redactor)
        self.state = await open_state(self._loaded.project.state)
        self.stage = await self._stage(self._loaded)
        self._pruning = asyncio.create_task(self._prune())

    async def close(self) -> None:
        self._pruning.cancel()
        if self._runner is not None:
            await self._runner.close()
        await self.stage.runtime.gateway.close()
        await self.state.close()
        self.log.flush()

    async def _stage(self, loaded: Loaded) -> Stage:
        project, flows, drivers, _ = loaded
        settings = project.settings
        token, _ = await owner_token(settings.auth, self.state)
        for secret in filter(None, (token, settings.auth.jwt and settings.auth.jwt.secret)):
            self._redactor.add(secret)
        api = Api(build_schema(project, flows, drivers), settings.limits)
        gateway = Gateway(project, drivers, self.state, self._redactor, self.log)
        if self._runner is None and (flows or await has_unfinished_runs(self.state)):
            from ..flows.runner import Runner

            self._runner = Runner(self.state, self._redactor, self.log)
            await self._runner.start(project, gateway, flows)
        runtime = Runtime(project, gateway, self.state, flows, self._runner, self.log, self.reload)
        offered = [*flows.values()]
        for connector in project.connectors.values():
            offered += [*connector.actions.values(), *connector.entities.values()]
        authenticator = Authenticator(settings.auth, token, self.state)
        return Stage(runtime, api, authenticator, settings.limits, any(each.public for each in offered))

    async def reload(self) -> None:
        raise NotImplementedError

    async def context(self, stage: Stage, headers: dict[bytes, bytes], request_id: str) -> Context:
        """Authenticates. It takes a token of ours out of `headers`, so that none can be forwarded."""
        authorization = headers.get(b"authorization")
        if self.is_demo:
            caller = OWNER
        elif authorization is not None:
            caller = await stage.authenticator.caller(authorization)
        elif stage.has_public:
            caller = ANONYMOUS
        else:
            raise AppError("authentication-error", "Credentials are required")
        if caller.claims is None:
            headers.pop(b"authorization", None)
        return Context(
            stage.runtime, caller, request_id, self._clock() + stage.limits.request_timeout, headers
        )

    async def require_still_valid(self, authorization: bytes | None) -> None:
        """A stream may outlive its caller's token."""
        if authorization is not None and not self.is_demo:
            await self.stage.authenticator.caller(authorization)

    async def _prune(self) -> None:
        while True:
            with suppress(AppError):  # the next round will do
                await prune_keys(self.state, time.time())
            await asyncio.sleep(SECONDS_BETWEEN_PRUNINGS)
