"""The plugin kernel: contexts, fibers, services, effects and events. It imports no heavy library."""

from tether.kernel.context import Context
from tether.kernel.dispatch import Around
from tether.kernel.effects import Cleanup, Disposer
from tether.kernel.errors import (
    Aborted,
    DuplicateEntry,
    DuplicateService,
    InactiveEffect,
    InvalidConfig,
    KernelError,
    NoAccess,
    NoService,
    NotProvider,
)
from tether.kernel.events import UNAIMED, Aim, Bail, Emit, Next, Parallel, Scope, Serial, Waterfall
from tether.kernel.fiber import FAULT, PLUGIN, SERVICE, STATUS, Fault, Fiber, Hold, State, Status
from tether.kernel.inspection import provides, registrations, waits_for
from tether.kernel.registry import Registry
from tether.kernel.services import PerCaller, Service
from tether.kernel.trace import DISPATCHED, Dispatch, Ran
from tether.kernel.tree import TREE, Failed, Move, NotReady, Swapped, Tree, admitted, settled

__all__ = [
    "DISPATCHED",
    "FAULT",
    "PLUGIN",
    "SERVICE",
    "STATUS",
    "TREE",
    "UNAIMED",
    "Aborted",
    "Aim",
    "Around",
    "Bail",
    "Cleanup",
    "Context",
    "Dispatch",
    "Disposer",
    "DuplicateEntry",
    "DuplicateService",
    "Emit",
    "Failed",
    "Fault",
    "Fiber",
    "Hold",
    "InactiveEffect",
    "InvalidConfig",
    "KernelError",
    "Move",
    "Next",
    "NoAccess",
    "NoService",
    "NotProvider",
    "NotReady",
    "Parallel",
    "PerCaller",
    "Ran",
    "Registry",
    "Scope",
    "Serial",
    "Service",
    "State",
    "Status",
    "Swapped",
    "Tree",
    "Waterfall",
    "admitted",
    "provides",
    "registrations",
    "settled",
    "waits_for",
]
