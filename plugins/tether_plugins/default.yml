# The built-in tree. A patch changes a row by its id. While a `required` row is enabled
# but not running, no request is sent and no tool runs.
- insert:
    # The seams
    - {id: llm, name: tether.llm.service}
    - {id: sessions, name: tether.session.service}
    - {id: tools, name: tether.tools.service}
    - {id: system-prompt, name: tether.agent.prompt}
    - {id: agents, name: tether.agent.service}

    # The loop
    - {id: agent-loop, name: tether.agent.loop}
    - {id: persona, name: tether_plugins.persona}
    - {id: retry, name: tether_plugins.retry}
    - {id: invariants, name: tether.agent.invariants, disabled: true}

    # Durability
    - {id: jsonl, name: tether_plugins.jsonl, required: true}
    - {id: checkpoint, name: tether_plugins.checkpoint, required: true}

    # Models

    # Safety
    - {id: permissions, name: tether_plugins.permissions, required: true}
    - {id: approval, name: tether_plugins.approval, required: true}

    # Tools
