"""What Python agents and meta-agents are shown."""
