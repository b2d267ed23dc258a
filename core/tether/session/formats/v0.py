"""Format 0 to 1: the spellings from before the first release become the released ones."""

from collections.abc import Iterable, Iterator

from tether.session.formats.numbering import Json


def upgrade(header: Json, records: Iterable[Json]) -> Iterator[Json]:
    compaction: Json = {}
    results: dict[int, str] = {}
    for record in records:
        name, data = record["type"], record["data"]
        made_id = f"legacy-message:{header['id']}:{record.get('seq')}"
        if name.startswith("compact/"):
            name = name.replace("compact/", "compaction/")
        if name == "steering/message":
            name, data = "user/message", data.get("message") or _without(data, "turn")
        match name:
            case "user/message":
                data = {"id": made_id, "role": "user", **data}
                if data["source"].get("plugin") == "compact":
                    data["source"] = {**compaction, **data["source"]}
            case "assistant/message" if "message" not in data:
                source = {"kind": "model", **data["provenance"]}
                message = {"id": made_id, "role": "assistant", "content": data["content"], "source": source}
                data = {**_without(data, "content", "provenance"), "message": message}
            case "tool/result" if "message" not in data:
                span = record.get("surfaceOp")  # a pruned result is still the same message
                results[record["seq"]] = results[span["start"]] if isinstance(span, dict) else made_id
                data = _wrapped_result(data, results[record["seq"]])
            case "compaction/start":
                data = {"compactionId": f"legacy-compaction:{header['id']}:{record['seq']}", **data}
                compaction = {"compactionId": data["compactionId"]}
            case "compaction/summary" | "compaction/end":
                data = {**compaction, **data}
            case "llm/retry":
                chain = ":".join(str(data[key]) for key in ("turn", "step", "provider", "policyKey"))
                data = {"retryId": f"legacy-retry:{chain}", **data}
            case "request/header":
                data = {**data, "header": _without(data["header"], "messagePrefix")}
            case "turn/start":
                data = _without(data, "trigger")
            case "turn/end":
                data = {**data, "reason": _end_reason(data["reason"])}
        yield {**record, "type": name, "data": data}


def _without(data: Json, *keys: str) -> Json:
    return {key: value for key, value in data.items() if key not in keys}


def _wrapped_result(data: Json, message_id: str) -> Json:
    call_id = data["callId"]
    block = {
        "type": "tool-result",
        "toolCallId": call_id,
        "content": data["content"],
        "isError": data["isError"],
    }
    message = {
        "id": message_id,
        "role": "user",
        "content": [block],
        "source": {"kind": "tool", "callId": call_id},
    }
    return {**_without(data, "callId", "content", "isError"), "message": message}


def _end_reason(reason: Json) -> Json:
    match reason["kind"]:
        case "aborted":
            return {"reason": {"kind": "legacy"}, **reason}
        case "disposed":
            return {"kind": "aborted", "reason": {"kind": "disposed"}}
        case "error" if "error" not in reason:
            failure = reason.get("failure") or {"code": "UNKNOWN", **_without(reason, "kind", "step")}
            return {"kind": "error", "error": failure}
    return reason
