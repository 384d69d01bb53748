"""Every other agent, over the Agent Client Protocol."""
