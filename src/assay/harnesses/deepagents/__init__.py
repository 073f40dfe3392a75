"""The harness for LangChain's deepagents."""
