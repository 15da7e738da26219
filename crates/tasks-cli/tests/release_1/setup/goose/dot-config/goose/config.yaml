extensions:
  tasks:
    type: "stdio"
    name: "tasks"
    description: "Background commands, reminders and subagents"
    enabled: true
    cmd: "{program}"
    args: ["mcp","--host","goose"]
    timeout: 300
