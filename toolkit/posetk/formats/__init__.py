"""Other tools' formats. Each converts to or from `Result`, never to another."""
