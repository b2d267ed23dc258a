# The layer that the full-screen app puts over default.yml. Side panes stack by their `order`.
- insert:
    - {id: panes, name: tether_tui.panes}
    - {id: transcript-pane, name: tether_tui.panes.transcript}
    - {id: tools-pane, name: tether_tui.panes.tools}
    - {id: todos-pane, name: tether_tui.panes.todos}
    - {id: context-pane, name: tether_tui.panes.context}
    - {id: screen-commands, name: tether_tui.commands}
    - {id: demo, name: tether_plugins.demo}
