"""The first step of a pass: webhooks, the ledger and GitHub become one `State`."""
