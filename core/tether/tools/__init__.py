"""The tool seam and the pipeline that every call goes through."""

from tether.tools.batch import run_calls
from tether.tools.call import Allow, Ask, Cancel, Decision, Deny, ToolCall, ToolError, ToolResult
from tether.tools.events import (
    APPROVAL,
    APPROVAL_REQUEST,
    EXECUTE,
    POST_EXECUTE,
    PRE_EXECUTE,
    TOOLS_CHANGE,
    TOOLS_OUTPUT,
    TOOLS_RESULT,
    TOOLS_STAGE,
    Answer,
    Approver,
    Outcome,
    Output,
    Question,
    StageReached,
)
from tether.tools.probe import Finding, LostCall, Probe, only_reads
from tether.tools.service import TOOLS, Tools
from tether.tools.tool import Tool

__all__ = [
    "APPROVAL",
    "APPROVAL_REQUEST",
    "EXECUTE",
    "POST_EXECUTE",
    "PRE_EXECUTE",
    "TOOLS",
    "TOOLS_CHANGE",
    "TOOLS_OUTPUT",
    "TOOLS_RESULT",
    "TOOLS_STAGE",
    "Allow",
    "Answer",
    "Approver",
    "Ask",
    "Cancel",
    "Decision",
    "Deny",
    "Finding",
    "LostCall",
    "Outcome",
    "Output",
    "Probe",
    "Question",
    "StageReached",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "Tools",
    "only_reads",
    "run_calls",
]
