"""The rules and verified examples that a user has saved. No analyst has a tool that writes one."""
