"""The document model and its renderers: terminal text, Markdown and HTML."""
