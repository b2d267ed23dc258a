"""Retry a failed request, visibly and with a growing delay, as its provider's policy allows."""

import asyncio
import random
from typing import Literal

from tether.agent import REQUEST_ERROR, RequestFailed
from tether.kernel import Context, Next
from tether.llm import LLM, Failure, RetryPolicy, new_id
from tether.session import RETRY, RETRY_STARTED, Retry, RetryStarted

inject = (LLM,)

PASSING = frozenset({"EMPTY_RESPONSE", "RATE_LIMIT", "SERVER", "TIMEOUT", "TRANSPORT"})
Verdict = Literal["retry"] | None


def delay_ms(policy: RetryPolicy, failure: Failure, retry: int) -> float | None:
    """How long to wait before the retry with this number. None: give up."""
    asked = failure.provider_retry_after_ms
    hopeless = failure.code not in PASSING or retry > policy.retries or (asked or 0) > policy.max_delay_ms
    if hopeless and policy.mode == "normal":
        return None
    if asked is not None:
        return asked
    backoff = min(policy.first_delay_ms * 2.0 ** min(retry - 1, 32), policy.max_delay_ms)
    return min(backoff * random.uniform(0.9, 1.1), policy.max_delay_ms)


def apply(ctx: Context, config: object) -> None:
    @ctx.on(REQUEST_ERROR)
    async def retry(event: RequestFailed, proceed: Next[Verdict]) -> Verdict:
        session, policy = event.agent.session, ctx.use(LLM).provider(event.provider).retry
        if policy.mode == "always" and await proceed():  # a listener that can mend the cause goes first
            return "retry"
        key = (event.turn, event.step, event.provider, f"{policy.mode}:{policy.retries}")
        last = session.latest(RETRY)
        if last and (last.turn, last.step, last.provider, last.policy_key) == key:
            retry_id, number = last.retry_id, last.retry + 1
        else:
            retry_id, number = new_id(), 1
        if (delay := delay_ms(policy, event.failure, number)) is None:
            return await proceed()
        started = RetryStarted(turn=event.turn, step=event.step, retry_id=retry_id, retry=number)
        announced = Retry(
            **dict(started),
            provider=event.provider,
            mode=policy.mode,
            policy_key=key[-1],
            max_retries=policy.retries if policy.mode == "normal" else None,
            delay_ms=delay,
            failure=event.failure,
        )
        session.append(RETRY, announced)
        await asyncio.sleep(delay / 1000)
        session.append(RETRY_STARTED, started)
        return "retry"
